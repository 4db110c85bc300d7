"""A background of coloured stripes that drift, with a new direction and new colours in each episode.

tfrl preview --img_source examples/background.py:stripes -o stripes.gif

Draw every random number from `random`: a resumed run then finds the same frames again. Env workers import this file,
so it should not load TensorFlow.
"""

import itertools

import numpy as np


def stripes(size, random):
    """An episode's endless frames, each uint8 [size, size, 3]."""
    angle, count, speed = random.uniform(0, np.pi), random.uniform(2, 8), random.uniform(-0.5, 0.5)
    first, second = random.integers(256, size=(2, 3))
    rows, columns = np.mgrid[:size, :size] / size
    phases = 2 * np.pi * count * (np.cos(angle) * rows + np.sin(angle) * columns)
    for time in itertools.count():
        share = (1 + np.sin(phases + speed * time)[..., None]) / 2
        yield (share * first + (1 - share) * second).astype(np.uint8)
