"""What the commands that read a trained agent have in common."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrl.config.catalog import SETTINGS, SettingsSource
from tfrl.config.consent import ENV_KINDS, Consent
from tfrl.config.plugins import KINDS, object_name, references_in
from tfrl.config.reading.flags import Parser, layers_from, whole_number
from tfrl.config.released import saved_layer
from tfrl.config.resolve import merge
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.rundir.checkpoints import read_agent
from tfrl.world import connect

if TYPE_CHECKING:
    from tfrl.inference.evaluation import Evaluator
    from tfrl.model.model import Model

_MODEL_KINDS = [kind for kind in KINDS if kind not in ENV_KINDS]


def agent_parser(command: str, description: str) -> Parser:
    parser = Parser(f"tfrl {command}", description, usage=f"tfrl {command} RUN [options]")
    parser.add_argument("run", metavar="RUN", type=Path, help="a run directory, a checkpoint or a saved agent")
    parser.add_argument("--best", action="store_true", help="a run's best checkpoint instead of its latest")
    parser.add_argument("--threads", default=argparse.SUPPRESS, metavar="X", help=SETTINGS["threads"].help)
    parser.add_consent()
    for kind in _MODEL_KINDS:
        count = "+" if kind == "aux_losses" else None
        help = "names the run's plug-in again, instead of --allow"
        parser.add_argument(f"--{kind}", default=argparse.SUPPRESS, nargs=count, metavar="FILE.py:X", help=help)
    parser.base_layers = lambda flags: [saved_layer(read_agent(flags.run, best=flags.best), flags.run)]
    return parser


def add_playing_flags(parser: Parser) -> None:
    parser.add_argument("--episodes", type=whole_number(1), default=10, help="how many [10]")
    parser.add_argument("--seed", default=0, help="of the episodes [0]")
    parser.add_argument("--stochastic", action="store_true", help="sample actions instead of taking the most likely")
    parser.add_settings([EnvSettings])


def load(flags: argparse.Namespace, *, makes_env: bool = False) -> tuple["Model", list[SettingsSource]]:
    """The model, and its settings followed by the flags' changes to its environment."""
    from tfrl.job.job import env_layers

    snapshot = read_agent(flags.run, best=flags.best)
    saved = saved_layer(snapshot, flags.run)
    for kind in _MODEL_KINDS:
        if kind in flags and _named(kind, vars(flags)) != (_named(kind, saved.values) or None):
            raise InputError(f"--{kind} can only name the run's plug-in again, which is {saved.values.get(kind)}")
    changes = layers_from(flags, [saved])
    layers, _ = env_layers([saved], merge(changes).get("env"))
    if "resource_files" in flags:  # they are to be shown, in place of those that the run held out
        if "eval_resource_files" in flags:
            raise InputError("resource_files would be ignored, since an evaluation shows eval_resource_files")
        changes.insert(0, SettingsSource({"eval_resource_files": ()}, "saved"))
    if makes_env:
        Consent.take_from(dict(vars(flags))).check_imports([*layers, *changes])
    from tfrl.model.loading import load_model  # only now TensorFlow, which takes seconds

    given = merge(changes)
    plugged_in = [kind for kind in _MODEL_KINDS if _named(kind, saved.values)]
    taken = {name: value for name, value in given.items() if name in plugged_in or name not in SETTINGS}
    own = SettingsSource(taken | {"threads": changes[-1].values.get("threads")}, "preset")
    return load_model(snapshot, [saved, own], connect()), [*layers, *changes]


def _named(kind: str, values: Mapping[str, Any]) -> list[str]:
    """The objects that a setting's references name, wherever their code is."""
    return [object_name(reference) for its_kind, reference in references_in(values) if its_kind == kind]


def load_evaluator(flags: argparse.Namespace) -> "Evaluator":
    model, layers = load(flags, makes_env=True)
    from tfrl.inference.evaluation import Evaluator

    return Evaluator.from_layers(model, layers, SETTINGS["seed"].parse(flags.seed), deterministic=not flags.stochastic)
