"""Teaching the network from rough labels. It learns what they have in common, which is better than they are."""

import math
from collections.abc import Sequence

import numpy as np

from tfrl.core.randomness import stream
from tfrl.foreground.augmentation import Example, augmented
from tfrl.foreground.labels import color_codes
from tfrl.foreground.network import Foreground
from tfrl.optim.muon import Muon
from tfrl.optim.objective import Objective, Terms
from tfrl.runtime.backend import tf
from tfrl.world import World, share

BATCH_SIZE = 8  # frames, over all ranks
FRAMES_PER_EPISODE = 12
LARGEST_AREA = 1.3  # of the median. Where more is labelled, the video has the task's colours
MISS_WEIGHT = 3.0  # hiding the task is worse than showing some video
_RISE = 30  # gradient steps over which the step size rises


def choose_examples(episodes: Sequence[np.ndarray], colors: np.ndarray) -> list[Example]:
    frames = [frame for each in episodes for frame in each[:: max(1, len(each) // FRAMES_PER_EPISODE)]]
    examples = [Example(frame, colors[color_codes(frame)]) for frame in frames]
    largest = LARGEST_AREA * np.median([each.labels.sum() for each in examples])
    return [each for each in examples if each.labels.sum() <= largest]


class Fitter:
    """Every rank holds all the examples, and takes its share of each minibatch."""

    def __init__(self, foreground: Foreground, seed: int, world: World) -> None:
        self._foreground, self._seed, self._world = foreground, seed, world
        self._muon = Muon(Objective("foreground", self.terms, foreground.network.trainable_variables, world))
        self._fresh = self._muon.state()

    def fit(self, examples: Sequence[Example], steps: int, step_size: float) -> None:
        """The optimiser starts afresh and its step size follows a cosine, so nothing but the weights outlasts a fit."""
        foreground, rows = self._foreground, share(BATCH_SIZE, self._world.rank, self._world.size)
        frames, alphas = (np.empty((len(rows), *foreground.shape, depth), np.float32) for depth in (3, 1))
        self._muon.load_state(self._fresh)
        for step in range(steps):
            for place, row in enumerate(rows):
                random = stream(self._seed, "foreground", foreground.progress.steps, step, row)
                example = examples[int(random.integers(len(examples)))]
                frames[place], alphas[place] = augmented(example, random, is_grey=foreground.channels == 1)
            schedule = min(1, (step + 1) / _RISE) * (1 + math.cos(math.pi * step / steps)) / 2
            self._muon.step(frames, alphas, step_size=step_size * schedule)

    def terms(self, frames: tf.Tensor, alphas: tf.Tensor) -> Terms:
        errors = tf.nn.weighted_cross_entropy_with_logits(alphas, self._foreground.network(frames), MISS_WEIGHT)
        return {"loss": tf.reduce_mean(errors, axis=[1, 2, 3])}
