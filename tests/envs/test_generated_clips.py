import itertools

import numpy as np
import pytest

from tests.envs.support import settings_of
from tfrl.config.released import saved_layer
from tfrl.envs.backgrounds.generated import generate_clip
from tfrl.envs.backgrounds.library import load_pool
from tfrl.envs.frames import resize, to_grey


def pool_of(evaluation=False, **values):
    return load_pool(settings_of(**values), 24, evaluation)


@pytest.fixture(scope="module")
def clips():
    return pool_of(color_video=True, total_frames=1600).frames.reshape(100, 16, 24, 24, 3).astype(float)


def test_colours_go_together_as_in_footage_and_some_are_vivid(clips):
    pixels = clips[:, 0].reshape(-1, 3)
    saturation = np.ptp(pixels, axis=1) / np.maximum(pixels.max(axis=1), 1)
    assert 0.6 < np.corrcoef(pixels.T).min() < 0.9
    assert np.median(saturation) < 0.4
    assert (saturation > 0.6).mean() > 0.05
    assert np.bincount(pixels[saturation > 0.3].argmax(axis=1)).min() > 0.03 * len(pixels)


def test_clips_range_from_plain_to_busy_and_from_still_to_fast(clips):
    detail = np.abs(np.diff(clips[:, 0], axis=2)).mean(axis=(1, 2, 3))
    motion = np.abs(np.diff(clips, axis=1)).mean(axis=(1, 2, 3, 4))
    assert np.percentile(detail, 5) < 2 < 15 < np.percentile(detail, 95)
    assert motion.min() == 0
    assert np.percentile(motion, 95) > 8


def test_held_out_clips_are_others(clips):
    held_out = pool_of(evaluation=True, color_video=True, total_frames=160).frames
    assert not {frame.tobytes() for frame in held_out} & {each.tobytes() for each in np.uint8(clips[:, 0])}


def test_grey_clips_and_a_released_runs_colour_clips_come_from_the_first_generator():
    first = np.array([resize(frame, 24, 24) for frame in itertools.islice(generate_clip(0, False), 50)])
    released = saved_layer({"settings": {"color_video": True, "total_frames": 50}}).values
    assert not np.array_equal(pool_of(color_video=True, total_frames=50).frames, first)  # and is in the cache first
    assert np.array_equal(pool_of(**released).frames, first)
    assert np.array_equal(pool_of(color_video=False, total_frames=50).frames, to_grey(first))
