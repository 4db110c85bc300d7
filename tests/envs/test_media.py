import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from tests.envs.support import SMALL, batch_of, needs_gl, settings_of
from tfrl.core.errors import InputError, RunError
from tfrl.envs import encode_gif, media, write_animation
from tfrl.envs.frames import push_frame
from tfrl.envs.preview import write_preview

FRAMES = np.uint8([np.full((33, 47, 3), (40 * time, 100, 200)) for time in range(5)])


@pytest.mark.parametrize("suffix", [".gif", ".mp4", ".webm", ".AVI"])
def test_animations_read_back(tmp_path, suffix, capfd):
    path = tmp_path / "new folder" / f"épisode{suffix}"
    write_animation(path, FRAMES, 12.5)
    assert capfd.readouterr() == ("", "")
    capture = cv2.VideoCapture(str(path))
    colors = [capture.read()[1][10, 10, ::-1] for _ in FRAMES]
    assert np.array(colors, int) == pytest.approx(FRAMES[:, 0, 0].astype(int), abs=8)
    assert not capture.grab()


def test_a_gif_keeps_its_colours_and_pace_and_loops():
    gif = Image.open(io.BytesIO(encode_gif(FRAMES, 10)))
    assert (gif.info["duration"], gif.info["loop"]) == (100, 0)
    assert np.array_equal([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)], FRAMES)


@pytest.mark.parametrize(
    ("name", "frames", "message"),
    [
        ("a.mkv", FRAMES, "must end in"),
        ("a.mp4", [], "needs frames"),
        ("a.gif", FRAMES / 255, "uint8"),
        ("a.mp4", [FRAMES[0], FRAMES[1, :9]], "one size"),
        ("file/a.mp4", FRAMES, "cannot write"),
    ],
)
def test_what_cannot_be_written_is_an_error(tmp_path, name, frames, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        write_animation(tmp_path / name, frames, 10)


def test_a_missing_codec_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setitem(media._CODECS, ".mp4", "NONE")
    with pytest.raises(RunError, match="could not encode"):
        write_animation(tmp_path / "a.mp4", FRAMES, 10)
    assert not list(tmp_path.iterdir())


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=3), st.integers(1, 4), st.integers(1, 4))
def test_pushing_a_frame_drops_the_oldest(leading, channels, depth):
    pixels = np.random.default_rng(0).integers(256, size=(*leading, channels * (depth + 1)), dtype=np.uint8)
    assert np.array_equal(push_frame(pixels[..., :-channels], pixels[..., -channels:]), pixels[..., channels:])


def test_a_preview_shows_what_training_and_evaluation_see(tmp_path):
    lines = write_preview(settings_of(**SMALL), tmp_path / "sheet.png", seed=4, steps=0, beside_gl=False)
    assert [line.partition(":")[0] for line in lines] == ["training", "evaluation"]
    rows = np.split(np.asarray(Image.open(tmp_path / "sheet.png")), 2)
    for row, evaluation in zip(rows, (False, True), strict=True):
        first_tile = row[-162:-2:5, 1:161:5]
        assert np.array_equal(first_tile, batch_of(seed=4, evaluation=evaluation, **SMALL).reset()[0, ..., -3:])


@needs_gl
def test_an_animated_preview_beside_gl(tmp_path):
    lines = write_preview(settings_of(**SMALL), tmp_path / "sheet.gif", seed=0, steps=1, beside_gl=True)
    assert ["gl renderer" in line for line in lines] == [False, True, False, True]
    assert Image.open(tmp_path / "sheet.gif").n_frames == 2


@pytest.mark.parametrize(
    ("values", "name", "options", "message"),
    [
        ({}, "a.txt", {}, "must end in"),
        ({"obs": "state"}, "a.png", {}, "nothing to preview"),
        ({"env": "CartPole-v1", "obs": "pixels"}, "a.png", {"beside_gl": True}, "only MuJoCo"),
        (SMALL, "a.gif", {"steps": 10**6}, "steps must be at most"),
    ],
)
def test_impossible_previews_are_refused(tmp_path, values, name, options, message):
    with pytest.raises(InputError, match=message):
        write_preview(settings_of(**values), tmp_path / name, **options)
