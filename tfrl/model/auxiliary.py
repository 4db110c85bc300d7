"""Building a run's auxiliary losses."""

import contextlib
import dataclasses

import numpy as np
from gymnasium import spaces

from tfrl.config.resolve import Config
from tfrl.config.settings.auxiliary import AugmentationSettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.off_policy import QSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Transitions
from tfrl.core.errors import InputError
from tfrl.core.spaces import action_table
from tfrl.envs import make_batch
from tfrl.learners.auxiliary_losses import AUXILIARY_LOSSES
from tfrl.model.parts import find_part
from tfrl.nets.inputs import vector_size
from tfrl.nets.steps import StepMaker, Steps
from tfrl.policies.auxiliary import AuxiliaryLoss, AuxiliaryLosses
from tfrl.policies.policy import Policy
from tfrl.rewards.bonus import Bonus


def make_auxiliary(
    config: Config, policy: Policy, observations: spaces.Space, actions: spaces.Space, bonus: Bonus | None
) -> AuxiliaryLosses:
    sizes, privileged = config[PolicySettings], _privileged_shapes(config[EnvSettings])
    # A replay holds actions as the policy chose them: an index into all actions, or entries within ±1.
    if "q" in config.tags:
        actions = spaces.Discrete(len(action_table(actions, config[QSettings].action_bins)))
    elif "dbac" in config.tags and not isinstance(actions, spaces.Box):
        actions = spaces.Discrete(len(action_table(actions)))
    elif config.tags & {"control", "dbac"}:
        actions = spaces.Box(-1, 1, (vector_size(actions),))
    augmentations = config[AugmentationSettings].augmentations if AugmentationSettings in config.sections else ()
    maker = StepMaker(policy.reader, observations, actions, augmentations)

    def blank_features(shown: Steps, horizon: int) -> np.ndarray:
        if not bonus or not (width := bonus.features(shown.observations).shape[1]):
            raise InputError(
                "aux_losses ask for the bonus's features, but "
                + (f"{bonus.name} has neither an encoder nor a method features" if bonus else "curiosity is none")
            )
        return np.zeros((len(shown), horizon, width), np.float32)

    def example(horizon: int) -> Steps:
        shown, ones = maker.example(horizon, privileged), np.ones(2, np.float32)
        if "rollout" in config.tags:
            return shown.including(later_features=lambda: blank_features(shown, horizon))
        replayed = Transitions(shown.observations, shown.actions, ones, ones, shown.observations)
        return maker.of_replay(replayed, np.random.default_rng(0))

    kinds = [find_part(config, name, AUXILIARY_LOSSES, AuxiliaryLoss) for name in sizes.aux_losses]
    losses = [kind(config, policy, vector_size(actions), *privileged.get("states", [0])) for kind in kinds]
    if len({loss.name for loss in losses}) < len(losses):
        raise InputError(f"aux_losses must have different names, not {', '.join(loss.name for loss in losses)}")
    return AuxiliaryLosses(losses, sizes.aux_coeff, maker, example)


def _privileged_shapes(settings: EnvSettings) -> dict[str, tuple[int, ...]]:
    if not settings.privileged:
        return {}
    plain = dataclasses.replace(
        settings, img_source="color", resource_files=(), eval_resource_files=(), color_video=None, env_workers=0
    )
    with contextlib.closing(make_batch(plain, [0], seed=0)) as envs:
        envs.reset()
        step = envs.step(np.zeros((1, *(envs.action_space.shape or ()))))
    return {name: values.shape[1:] for name, values in step.privileged.items()}
