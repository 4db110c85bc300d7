"""TensorBoard's pictures of a run: what the agent sees, what it attends to, and histograms."""

import collections
import contextlib
import copy
import functools
import logging

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RunSettings
from tfrl.envs import encode_gif
from tfrl.envs.frames import to_color
from tfrl.inference.drawing import draw_picture
from tfrl.inference.explanation import explain_observations
from tfrl.inference.saliency import Saliency
from tfrl.model.model import Model
from tfrl.nets.inputs import ImageInput
from tfrl.ops.schedules import crossed
from tfrl.rundir.events import EventLog
from tfrl.training.rounds.round import Outcome

_ANIMATIONS_PER_RUN = 10
_FRAMES = 100
_FRAMES_PER_SECOND = 15
_EXPLANATIONS_PER_RUN = 3
_EXPLAINED_STEPS, _MAPPED_STEPS = 32, 4
_FEWEST_ITERATIONS, _FEWEST_STEPS = 20, 50_000  # in a shorter run, drawing attention would be much of the work


class Visuals:
    def __init__(self, events: EventLog, model: Model) -> None:
        self._events, self._model = events, model
        self._frames: collections.deque[np.ndarray] = collections.deque(maxlen=_FRAMES)

    def log(self, outcome: Outcome, before: int, after: int) -> None:
        """Called after each iteration, with the step counts before and after it."""
        run = self._model.config[RunSettings]
        self._remember_frames(outcome)
        if self._frames and (before == 0 or crossed(before, after, max(1, run.num_timesteps // _ANIMATIONS_PER_RUN))):
            gif = encode_gif(list(self._frames), _FRAMES_PER_SECOND, is_draft=True)
            self._events.animation(after, "agent_view", gif, *self._frames[0].shape[:2])
            self._log_foreground(after)
        is_long = run.num_timesteps >= max(_FEWEST_STEPS, _FEWEST_ITERATIONS * (after - before))
        if self._frames and is_long and crossed(before, after, max(1, run.num_timesteps // _EXPLANATIONS_PER_RUN)):
            self._log_attention(outcome.recent(_EXPLAINED_STEPS), after)
        if run.full_tensorboard_log:
            self._events.histograms(after, self._distributions(outcome))

    def _log_foreground(self, step: int) -> None:
        """The scene beside what the agent keeps of it."""
        if (foreground := self._model.foreground) and foreground.is_active:
            frames = np.array(self._frames)
            pairs = np.concatenate([frames, to_color(foreground.shown(frames[..., -foreground.channels :]))], axis=2)
            gif = encode_gif(list(pairs), _FRAMES_PER_SECOND, is_draft=True)
            self._events.animation(step, "foreground", gif, *pairs.shape[1:3])

    @functools.cached_property
    def _saliency(self) -> Saliency:
        return Saliency(self._model)

    def _log_attention(self, observations: np.ndarray, step: int) -> None:
        if len(observations) < 2:
            return
        model = self._model
        states = [(part, copy.deepcopy(part.state())) for part in model.reward_models.values()]
        try:
            with contextlib.ExitStack() as stack:
                for attributes in model.plugins.values():
                    stack.enter_context(attributes.preserved())
                explanation = explain_observations(model, self._saliency, observations, _MAPPED_STEPS)
        except Exception as error:  # it runs a user's bonus in an unusual way, and no picture is worth a run
            logging.getLogger("tfrl").warning(f"TensorBoard gets no picture of attention: {error!r}")
            return
        finally:
            for part, state in states:  # a bonus may count what it is shown
                part.load_state(state)
        picture = draw_picture(explanation, _MAPPED_STEPS)
        self._events.animation(step, "attention", encode_gif([picture], 1), *picture.shape[:2])

    def _remember_frames(self, outcome: Outcome) -> None:
        """Keeps the newest frame of each of the first environment's observations."""
        reader = self._model.reader
        if not reader.has_images:
            return
        recent = outcome.recent(_FRAMES)
        pairs = zip(reader.parts(recent), reader.inputs, strict=True)
        images, shape = next((part, each.raw_shape) for part, each in pairs if isinstance(each, ImageInput))
        if foreground := self._model.foreground:
            images, shape = foreground.panorama.of(recent), foreground.panorama.shape
        if images.dtype == np.uint8:
            settings, depth = self._model.config[EnvSettings], shape[-1]
            is_colour = depth % 3 == 0 and not (settings.grayscale and settings.obs == "pixels")
            self._frames.extend(images.reshape(-1, *shape)[..., [-3, -2, -1] if is_colour else [-1, -1, -1]])

    def _distributions(self, outcome: Outcome) -> dict[str, np.ndarray]:
        arrays = {f"batch/{name}": values for name, values in outcome.distributions.items()}
        for role, networks in self._model.policy.state().items():
            for name, weights in networks.items():
                arrays |= {f"{role}/{name}/{index}": weight for index, weight in enumerate(weights)}
        return arrays
