"""Rough labels of the task's pixels, from nothing but the frames of many episodes.

A table scores each colour, in one of two ways.

    where episodes differ   What every episode shows is the task, and what only some show is the background. The score
                            is the lower quartile of the colour's share of an episode, over its mean share.
    in a fixed scene        What stands still is the background. The score is the share of the colour's pixels that
                            differ from the median picture.

A table fails on any shade that it has not counted, so it only teaches the network. An episode is uint8 [T, H, W, 3].
"""

from collections.abc import Sequence

import numpy as np

BITS = 6  # of each channel, in a colour's code
COLORS = 8**BITS
LEAST_SCORE = 0.285
FIXED_SCENE = 0.9  # the share of the picture, whose colours every episode shows
FAINTEST_CHANGE = 8  # grey levels, on top of the camera's noise


def task_colors(episodes: Sequence[np.ndarray]) -> np.ndarray:
    """Whether each colour is the task's, bool [COLORS]."""
    # Coarse colours forgive shading, and fine ones tell the body from video of much the same colour.
    coarse, fine = ([color_codes(each, bits) for each in episodes] for bits in (BITS - 1, BITS))
    colors = (_refined(persistence(coarse, COLORS // 8)) + persistence(fine, COLORS)) / 2 > LEAST_SCORE
    if np.median([colors[codes].mean() for codes in fine]) < FIXED_SCENE:
        return colors
    sample = np.concatenate([each[[len(each) // 2, -1]] for each in episodes])
    median = np.median(sample, axis=0).astype(np.int16)
    noise = np.percentile(np.median(distances(sample, median), axis=0), 10)
    changed = [distances(each, median) > FAINTEST_CHANGE + 2 * noise for each in episodes]
    return _refined(changed_shares(coarse, changed, COLORS // 8)) > LEAST_SCORE


def color_codes(frames: np.ndarray, bits: int = BITS) -> np.ndarray:
    """A number below 8^bits for each pixel."""
    red, green, blue = np.moveaxis(frames >> (8 - bits), -1, 0).astype(np.int32)
    return (red << bits | green) << bits | blue


def persistence(episodes: Sequence[np.ndarray], size: int) -> np.ndarray:
    """For each of `size` codes: the lower quartile of its share of an episode, over its mean share."""
    present = sum(np.bincount(codes.ravel(), minlength=size) > 0 for codes in episodes)
    common = np.flatnonzero(present > len(episodes) / 2)  # the others' quartile is 0
    shares = np.array([np.bincount(codes.ravel(), minlength=size)[common] / codes.size for codes in episodes])
    scores = np.zeros(size)
    scores[common] = np.percentile(shares, 25, axis=0) / shares.mean(axis=0)
    return scores


def changed_shares(episodes: Sequence[np.ndarray], changed: Sequence[np.ndarray], size: int) -> np.ndarray:
    """For each of `size` codes: the share of its pixels that are marked as `changed`."""
    counts = np.zeros((2, size))
    for codes, marks in zip(episodes, changed, strict=True):
        counts += np.bincount(codes[marks], minlength=size), np.bincount(codes.ravel(), minlength=size)
    return counts[0] / np.maximum(counts[1], 1)


def distances(frames: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """The largest difference in any channel from an int16 picture, [T, H, W]."""
    return np.maximum.reduce(np.abs(np.moveaxis(frames - picture, -1, 0), order="C"))


def _refined(scores: np.ndarray) -> np.ndarray:
    """A table for colours with one more bit in each channel."""
    return np.kron(scores.reshape([2 ** (BITS - 1)] * 3), np.ones((2, 2, 2))).ravel()
