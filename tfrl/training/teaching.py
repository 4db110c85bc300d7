"""The run within a run that trains a teacher on states."""

import contextlib
from collections.abc import Iterator
from typing import cast

from tfrl.config.catalog import SettingsSource
from tfrl.config.reading.files import read_layers
from tfrl.config.released import OPERATIONAL
from tfrl.config.resolve import merge
from tfrl.config.settings.auxiliary import TeacherSettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RunSettings
from tfrl.core.errors import InputError
from tfrl.job.job import Job, prepare
from tfrl.job.resuming import Run, open_run
from tfrl.learners.auxiliary_losses import Teacher
from tfrl.learners.sac import SAC
from tfrl.model.model import Model
from tfrl.policies.control import SquashedGaussianPolicy
from tfrl.policies.teacher import ACTIVATION, HIDDEN_SIZES, TeacherNetwork
from tfrl.rundir.naming import TEACHER_FOLDER

_SHARED = {"env", "frame_skip", "max_episode_steps", "seed", "gamma", *OPERATIONAL} - {"track", "precision"}


def untrained_teacher(model: Model) -> TeacherNetwork | None:
    losses = model.policy.auxiliary.losses if model.policy.auxiliary else ()
    return next((each.network for each in losses if isinstance(each, Teacher) and not each.network.has_learned), None)


def require_teaching(model: Model) -> None:
    starts = merge(read_layers({"config": "teacher"}))["learning_starts"] if untrained_teacher(model) else None
    if starts is not None and model.config[TeacherSettings].teacher_steps <= starts:
        raise InputError(f"teacher_steps must be above {starts:,}, the random steps before the teacher starts to learn")


@contextlib.contextmanager
def teachers_run(student: Job, run: Run | None) -> Iterator[tuple[Job, Model, Run | None]]:
    """It has a folder within the student's, so it is logged, stopped and resumed like any other."""
    config, world = student.config, student.world
    own, task = config[TeacherSettings], dict(config[EnvSettings].plugin_values)
    values = {name: value for name, value in config.values().items() if name in _SHARED or name in task}
    values |= {"obs": "state", "num_timesteps": own.teacher_steps, "hidden_sizes": HIDDEN_SIZES}
    values |= {"accept_changes": config[RunSettings].accept_changes}
    values |= {"activation": ACTIVATION, "logdir": str(run.path / TEACHER_FOLDER) if run else ""}
    job = prepare([*read_layers({"config": "teacher"}), SettingsSource(values, "preset")], world)
    with (
        contextlib.closing(job.envs),
        open_run(run.path / TEACHER_FOLDER, job) if run else contextlib.nullcontext() as its,
    ):
        yield job, Model(job.config, job.envs.observation_space, job.envs.action_space, world), its


def hand_over(teacher: Model, network: TeacherNetwork, student: Model) -> None:
    """The teacher's frames and time count as the student's, so that no curve hides them."""
    policy = cast(SquashedGaussianPolicy, teacher.policy)
    *hidden, kernel, bias = policy.actor.get_weights()
    means = slice(policy.action_size)  # the other outputs are log sds
    states, temperature = teacher.reader.inputs[0].moments["values"], cast(SAC, teacher.learner).temperature
    network.take(states, [*hidden, kernel[:, means], bias[means]], policy.critics.get_weights(), temperature)
    student.progress.frames += teacher.progress.frames
    student.progress.wall_time += teacher.progress.wall_time
