"""The command line of `python -m mpi_launch`."""

import argparse
import dataclasses
import os
import re
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mpi_launch import slurm
from mpi_launch.launchers import Placement, find_launcher
from mpi_launch.supervisor import Supervisor
from tfrl.cli import report_error
from tfrl.config.catalog import SECTIONS, SETTINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.reading.flags import HelpRequested, Parser, layers_from, whole_number
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError, RunError
from tfrl.core.extras import require_extra
from tfrl.core.printing import tolerate_any_locale
from tfrl.core.writing import destination
from tfrl.job.signals import STOPPED_BY_SIGNAL
from tfrl.rundir.naming import new_run_folder, run_name, safe_name
from tfrl.world.machine import Place

if TYPE_CHECKING:
    from tfrl.studies.processes import Processes

DESCRIPTION = """Start tfrl on several ranks under MPICH, Open MPI or srun. The flags after -- are those of `tfrl run`.
Ctrl-C, SIGTERM and SIGUSR1 stop the job with a checkpoint under every launcher."""
MOST_DEFAULT_RANKS = 8
_SLURM_WORKERS = 4  # of a search; the more at once, the less each trial can learn from the others


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    tolerate_any_locale()
    cut = words.index("--") if "--" in words else len(words)
    try:
        options = _parser().read(words[:cut])
        return (_sweep if options.sweep else _launch)(options, _protected(words[cut + 1 :]))
    except HelpRequested as request:
        print(request, end="")
        return 0
    except (InputError, RunError) as error:
        return report_error(error, "mpi_launch")


def _parser() -> Parser:
    parser = Parser("mpi_launch", DESCRIPTION, usage="python -m mpi_launch [-n RANKS] [options] -- [flags of tfrl run]")
    parser.unknown_hint = "; tfrl's own flags go after --"
    add = parser.add_argument
    add("-n", "-np", "--ranks", type=whole_number(1), help="[Slurm's tasks, or the cores up to 8]")
    add("--launcher", default="auto", help="auto, mpich, openmpi, srun, or a program [auto]")
    add("--launcher_flags", default="", metavar="FLAGS", help="more flags for it, as in --launcher_flags='-iface eth1'")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--hosts", type=_hosts, default=(), metavar="A,B:4", help="hosts, with an even share of ranks unless given")
    where("--hostfile", type=Path, metavar="FILE", help="hosts in the launcher's own format")
    add("--restarts", type=whole_number(0), default=0, metavar="N", help="resume up to N times after a failure [0]")
    add("--doctor", action="store_true", help="run `tfrl doctor` with these flags instead of training")
    add("--dry_run", action="store_true", help="print the command, or the Slurm script, and do nothing")
    add = parser.add_argument_group("Sweeps").add_argument
    add("--sweep", type=Path, metavar="FILE", help="run a study's grid or search, or what is left of it")
    add("--jobs", type=whole_number(1), metavar="N", help="runs at once [as many as the cores and memory allow]")
    add("--status", action="store_true", help="only say where each of the study's runs stands")
    add = parser.add_argument_group("Slurm").add_argument
    add("--slurm", type=Path, metavar="FILE", help="write a batch script for sbatch instead of starting the job")
    add("--time", default="24:00:00", help="the script's time limit [24:00:00]")
    add("--cpus_per_rank", type=whole_number(1), default=1, metavar="N", help="[1]")
    add("--notice", type=whole_number(1), default=300, metavar="S", help="stop this long before the limit [300]")
    add("--requeue", action="store_true", help="requeue the Slurm job after stopping for SIGUSR1; scripts set it")
    return parser


def _run_parser() -> Parser:
    parser = Parser("tfrl run", "The flags of tfrl run.")
    parser.add_settings(SECTIONS)
    return parser


def _launch(options: argparse.Namespace, flags: list[str]) -> int:
    if options.jobs or options.status:
        raise InputError("--jobs and --status need a --sweep")
    layers = layers_from(_run_parser().read(flags))  # a typo is better found here than after hours in a queue
    settings = merge(layers)
    ranks = options.ranks or int(os.environ.get("SLURM_NTASKS", min(len(Place.here().cores), MOST_DEFAULT_RANKS)))
    if options.hostfile and not options.hostfile.is_file():
        raise InputError(f"there is no hostfile {options.hostfile}")

    def with_logdir() -> list[str]:
        """A job can only be resumed in a directory that is named before it starts."""
        if settings.get("logdir") or options.doctor:
            return flags
        return [*flags, f"--logdir={new_run_folder(run_name(settings), create=not options.dry_run)}"]

    if options.slurm:
        request = _slurm_request(options, run_name(settings), ranks)
        request = dataclasses.replace(request, memory=_memory_to_request(layers, ranks))
        return _write_script(options, slurm.batch_script(request, _script_command(options, with_logdir())))

    launcher = find_launcher(options.launcher)
    module = ["tfrl", "doctor"] if options.doctor else ["tfrl.run"]
    program = [sys.executable, "-m", *module, *(with_logdir() if options.restarts or options.requeue else flags)]
    command = launcher.command(
        Placement(ranks, options.hosts, options.hostfile), _split(options.launcher_flags), program
    )
    if options.dry_run:
        print(shlex.join(command))
        return 0
    if "SLURM_STEP_ID" in os.environ:  # mpirun starts its ranks through an srun of its own, which needs --overlap too
        os.environ.setdefault("SLURM_OVERLAP", "1")
    supervisor = Supervisor(command)
    status = supervisor.run(options.restarts)
    if options.requeue and status == STOPPED_BY_SIGNAL and supervisor.signal_number == signal.SIGUSR1:
        slurm.requeue()  # not after SIGTERM, which is how scancel ends a job
    return status


def _sweep(options: argparse.Namespace, flags: list[str]) -> int:
    given = vars(_run_parser().read(flags))
    consent = Consent.take_from(given)
    accepts_changes = SETTINGS["accept_changes"].parse(given.pop("accept_changes", False))
    if given or options.doctor or options.hosts or options.hostfile:
        raise InputError("--sweep takes tfrl's settings from its file, and runs on this machine or through --slurm")
    from tfrl.studies import sweep  # loads the environments, which a single launch does not need
    from tfrl.studies.search.plan import asks_for_search
    from tfrl.studies.study import read_study

    if asks_for_search(options.sweep):
        if accepts_changes:
            raise InputError(
                "a search cannot accept changes, since it ranks its trials together; choose another logdir"
            )
        return _search(options, flags, consent)
    if options.requeue:
        raise InputError("a grid is not requeued as a whole; --slurm writes an array of its runs, which are")
    study = read_study(
        options.sweep,
        options.ranks,
        runs_here=not (options.slurm or options.status),
        consent=consent,
        accepts_changes=accepts_changes or options.status,
    )
    flags = [*flags, *(f"--allow={reference}" for reference in study.plugins)]
    left = [cell for cell in study.cells if sweep.state_of(cell) != "done"]
    if options.status or not left or (options.dry_run and not options.slurm):
        print(sweep.describe(study))
        return 0
    if options.slurm:
        request, logdirs = _slurm_request(options, options.sweep.stem, study.ranks), [cell.logdir for cell in left]
        request = dataclasses.replace(request, memory=study.memory_to_request)
        sweep.write_settings([] if options.dry_run else left)
        script = slurm.array_script(request, _script_command(options, flags), logdirs, sweep.SETTINGS_FILE)
        return _write_script(options, script)
    return sweep.Sweep(study, _processes(options, study.ranks, flags), options.jobs or sweep.runs_at_once(study)).run()


def _search(options: argparse.Namespace, flags: list[str], consent: Consent) -> int:
    require_extra("tune", "optuna", f"the search in {options.sweep}")
    from tfrl.studies import sweep
    from tfrl.studies.search import journal, plan, results
    from tfrl.studies.search.worker import Worker

    search = plan.read_search(options.sweep, options.ranks, consent)
    if options.status:
        print(results.describe(search, journal.read_trials(search.logdir)))
        return 0
    extremes = plan.survey(search, options.sweep, runs_here=not options.slurm)
    if options.slurm:
        request = _slurm_request(options, options.sweep.stem, search.ranks)
        request = dataclasses.replace(request, memory=extremes.memory_to_request)
        if not options.dry_run:
            journal.Journal(search)  # a changed search is better refused here than after hours in a queue
        command = _script_command(options, flags, f"--sweep={options.sweep}", f"--ranks={search.ranks}", "--jobs=1")
        return _write_script(options, slurm.workers_script(request, command, options.jobs or _SLURM_WORKERS))
    print(results.describe_space(search), flush=True)
    if options.dry_run:
        return 0
    processes = _processes(options, search.ranks, [*flags, *(f"--allow={each}" for each in extremes.plugins)])
    status = Worker(search, processes, options.jobs or sweep.runs_at_once(extremes)).run()
    if options.requeue and processes.signal_number == signal.SIGUSR1:
        slurm.requeue()
    return status


def _processes(options: argparse.Namespace, ranks: int, consent_flags: Sequence[str]) -> "Processes":
    from tfrl.studies.processes import Processes

    if ranks > 1:
        find_launcher(options.launcher)
    processes = Processes(ranks, _passed_on(options) if ranks > 1 or options.restarts else [], consent_flags)
    processes.catch_signals()
    return processes


def _slurm_request(options: argparse.Namespace, name: str, ranks: int) -> slurm.Request:
    if options.slurm.exists() and not options.dry_run:
        raise InputError(f"{options.slurm} already exists; submit it again to resume its run, or choose another name")
    return slurm.Request(safe_name(name), ranks, options.cpus_per_rank, options.time, options.notice)


def _memory_to_request(layers: Sequence[SettingsSource], ranks: int) -> float:
    from tfrl.studies.memory import memory_to_request, planned_job  # loads the environments

    try:
        return memory_to_request(planned_job(layers, ranks))
    except (InputError, RunError) as error:  # the nodes may have files and libraries that this machine lacks
        cause = f"the run cannot be prepared here ({error})"
        print(f"mpi_launch: warning: {cause}, so the script asks for only 2 GiB a rank", file=sys.stderr)
        return 0.0


def _passed_on(options: argparse.Namespace) -> list[str]:
    names = ("launcher", "launcher_flags", "restarts")
    return [f"--{name}={getattr(options, name)}" for name in names if getattr(options, name)]


def _script_command(options: argparse.Namespace, flags: Sequence[str], *more: str) -> list[str]:
    if options.hosts or options.hostfile:
        raise InputError("Slurm chooses the hosts of a batch job; give sbatch a --nodelist instead")
    mode = "--doctor" if options.doctor else "--requeue"
    return [sys.executable, "-m", "mpi_launch", mode, *more, *_passed_on(options), "--", *flags]


def _write_script(options: argparse.Namespace, script: str) -> int:
    if options.dry_run:
        print(script, end="")
        return 0
    with destination(options.slurm) as file:
        file.write(script.encode(errors="surrogateescape"))
    print(f"wrote {options.slurm}; submit it with: sbatch {shlex.quote(str(options.slurm))}")
    return 0


def _protected(flags: Sequence[str]) -> list[str]:
    """Joins to its flag a value that launchers would misread: ":" starts another program, and "" gets lost."""
    protected: list[str] = []
    for word in flags:
        if word not in (":", ""):
            protected.append(word)
        elif protected and re.fullmatch(r"--[\w-]+", protected[-1]):
            protected[-1] += f"={word}"
        else:
            raise InputError(f"unexpected argument {word!r}")
    return protected


def _hosts(text: str) -> list[str]:
    hosts = re.split(r"[,\s]+", text.strip())
    if not all(re.fullmatch(r"\w[\w.@-]*(:[1-9]\d*)?", host) for host in hosts):
        raise argparse.ArgumentTypeError(f"expected names such as node1,node2:4, not {text!r}")
    return hosts


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"--launcher_flags: {error}") from None
