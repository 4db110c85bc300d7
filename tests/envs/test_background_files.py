import functools
import os
import shutil
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.envs.support import batch_of, settings_of
from tfrl.core.errors import InputError
from tfrl.envs import write_animation
from tfrl.envs.backgrounds import library
from tfrl.envs.backgrounds.cache import cache_folder
from tfrl.envs.backgrounds.files import fingerprint
from tfrl.envs.backgrounds.pool import fill_pool


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFRL_CACHE", str(tmp_path / ".cache"))


def clip(name, level=100, frames=12, shape=(24, 32)):
    """A flat clip that brightens by 4 a frame."""
    draft = Path("draft" + (Path(name).suffix.lower().replace(".mov", ".mp4")))
    write_animation(draft, [np.full(shape, (level + 4 * time) % 256, np.uint8) for time in range(frames)], 25)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    draft.rename(name)


def picture(name, level):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (20, 20), level).save(name)


def pool_of(files, evaluation=False, **values):
    return library.load_pool(settings_of(resource_files=files, **values), 16, evaluation)


def names(pool):
    return [Path(file).name for file in pool.files]


def levels(pool):
    return pool.frames.mean(axis=(1, 2, 3))


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".webm", ".mov", ".gif", ".MP4"])
@pytest.mark.parametrize(("frames", "shape"), [(12, (24, 32)), (1, (64, 18))], ids=["landscape", "one portrait frame"])
def test_every_kind_of_clip_is_read(suffix, frames, shape):
    clip(f"a{suffix}", frames=frames, shape=shape)
    assert levels(pool_of(f"a{suffix}")) == pytest.approx(100 + 4 * np.arange(frames), abs=5)


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("colour.jpg", np.uint8([10, 100, 200]), (200, 100, 10)),
        ("grey.png", np.uint8([70]), (70, 70, 70)),
        ("alpha.png", np.uint8([0, 100, 200, 128]), (100, 50, 0)),
        ("deep grey.png", np.uint16([0x4000]), (64, 64, 64)),
        ("deep colour.png", np.uint16([0x1000, 0x2000, 0x3000]), (48, 32, 16)),
    ],
)
def test_every_kind_of_picture_is_read(name, stored, expected):
    cv2.imwrite(name, np.tile(stored, (30, 20, 1)))  # OpenCV stores blue first
    assert pool_of(name, img_source="images", color_video=True).frames[0, 8, 8].tolist() == pytest.approx(
        expected, abs=2
    )


def test_clips_keep_their_colours_and_photos_are_turned_upright():
    write_animation("red.mp4", [np.full((32, 32, 3), (200, 0, 0), np.uint8)], 25)
    assert pool_of("red.mp4", color_video=True).frames[0, 8, 8].tolist() == pytest.approx((200, 0, 0), abs=8)
    upside_down, exif = Image.linear_gradient("L"), Image.Exif()
    exif[0x0112] = 3
    upside_down.save("photo.jpg", exif=exif)
    assert pool_of("photo.jpg").frames[0, 0].mean() > 200


@pytest.mark.parametrize(
    "files",
    [
        "my vidéos",
        "my vidéos/*",
        "my vidéos/*.mp4",
        "**/*.mp4",
        "~/my vidéos/",
        unicodedata.normalize("NFD", "my vidéos/*.mp4"),
        Path("my vidéos"),
        ["my vidéos/10 100%d.MP4", "my vidéos/notes.txt", "my vidéos/2 [take, one].mp4", "./my vidéos/../my vidéos"],
        ["my vidéos/2 [take, one].*", "my vidéos/10*"],
    ],
    ids=str,
)
def test_every_way_to_name_files_gives_the_same_pool(files, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    clip("my vidéos/2 [take, one].mp4", level=20)
    clip("my vidéos/10 100%d.MP4", level=150)
    for stray in ("notes.txt", ".DS_Store", "._2 [take, one].mp4"):
        Path("my vidéos", stray).write_text("not a clip")
    pool = pool_of(files)
    assert names(pool) == ["2 [take, one].mp4", "10 100%d.MP4"]
    assert levels(pool)[[0, 12]] == pytest.approx([20, 150], abs=5)
    assert not caplog.records


def test_a_name_that_is_not_utf8_is_read():
    clip(os.fsdecode(b"clips/caf\xe9.mp4"))
    assert pool_of("clips").lengths == [12]


def test_frame_folders_are_clips_in_natural_order():
    for folder, start in (("davis/bear", 0), ("davis/bus", 100)):
        for number in range(1, 12):
            picture(f"{folder}/{number}.png", start + number)
    Path("davis/bus/loop").symlink_to("..")
    pool = pool_of("davis")
    assert pool.lengths == [11, 11]
    assert levels(pool).tolist() == [*range(1, 12), *range(101, 112)]
    assert pool_of("davis", img_source="images").lengths == [1] * 22


def test_the_pool_is_drawn_evenly_and_records_its_files():
    clip("clips/a.mp4", frames=400)
    clip("clips/b.mp4", frames=4)
    clip("clips/c.mp4", frames=60)
    assert pool_of("clips", total_frames=60).lengths == [28, 4, 28]
    batch = batch_of(resource_files="clips", total_frames=60, image_size=16)
    assert batch.files == [str(Path(f"clips/{name}.mp4").absolute()) for name in "abc"]
    assert "60 frames from 3 files" in batch.description


def test_too_many_clips_are_thinned_evenly_with_a_warning(caplog):
    for number in range(6):
        clip(f"clips/{number}.avi")
    assert names(pool_of("clips", total_frames=30)) == ["0.avi", "2.avi", "4.avi"]
    assert "room for only 3 of 6 clips, chosen evenly; 60 would include all" in caplog.text


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 30), max_size=8), st.integers(1, 100), st.integers(1, 8))
def test_any_clips_share_any_pool_fairly(lengths, total, most_clips):
    def reader(number):
        return lambda: ((str(number), np.full((1, 1, 3), time, np.uint8)) for time in range(lengths[number]))

    clips = [reader(number) for number in range(len(lengths))]
    pool = fill_pool(clips, total_frames=total, most_clips=most_clips, size=1, color=False)
    available = [lengths[int(file)] for file in pool.files]
    assert len(available) == min(most_clips, total, np.count_nonzero(lengths))
    assert len(pool.frames) == min(total, sum(available))
    for number, (taken, length) in enumerate(zip(pool.lengths, available, strict=True)):
        assert taken == length or taken >= max(pool.lengths) - 1
        assert pool.clip(number).ravel().tolist() == list(range(taken))


def test_a_corrupt_clip_among_thousands_costs_one_replacement():
    opened = set()

    def frames(number):
        opened.add(number)
        while number % 7:  # the others never end
            yield str(number), np.zeros((1, 1, 3), np.uint8)

    clips = [functools.partial(frames, number) for number in range(5000)]
    assert fill_pool(clips, total_frames=1000, most_clips=100, size=1, color=False).lengths == [10] * 100
    assert len(opened) < 130


def test_corrupt_files_are_skipped_with_a_warning_each_time_and_no_other_noise(caplog, capfd):
    clip("clips/good.mp4", frames=40)
    Path("clips/cut.mp4").write_bytes(Path("clips/good.mp4").read_bytes()[:200])
    Path("clips/empty.webm").touch()
    Path("clips/text.png").write_text("no picture")
    for _ in ("decoded", "cached"):
        caplog.clear()
        pool = pool_of("clips", total_frames=40)
        assert (names(pool), pool.lengths) == (["good.mp4"], [40])
        assert all(name in caplog.text for name in ("cut.mp4", "empty.webm", "text.png"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("absent/*.mp4", r"nothing matches absent/\*\.mp4"),
        (["broken.mp4", "typo.mp4"], "nothing matches typo.mp4"),
        ("*.txt", r"no clips or pictures in \*\.txt"),
        ("*.mp4", r"nothing in \*\.mp4 could be decoded"),
    ],
)
def test_nothing_usable_is_an_error_that_names_the_pattern(files, message):
    Path("notes.txt").touch()
    Path("broken.mp4").write_text("no video")
    with pytest.raises(InputError, match=f"resource_files: {message}"):
        pool_of(files)


def test_evaluation_files_are_held_out_even_as_copies(caplog):
    for level, name in enumerate("abc"):
        clip(f"all/{name}.mp4", level=50 * level)
    shutil.copy("all/b.mp4", "renamed.mp4")
    held_out = {"eval_resource_files": ["all/c.mp4", "renamed.mp4"]}
    assert names(pool_of("all", **held_out)) == ["a.mp4"]
    assert "overlap" in caplog.text
    assert names(pool_of("all", evaluation=True, **held_out)) == ["c.mp4", "renamed.mp4"]
    with pytest.raises(InputError, match="holds out all"):
        pool_of("all", eval_resource_files="all/*")
    with pytest.raises(InputError, match="eval_resource_files: nothing matches typo"):
        pool_of((), eval_resource_files="typo")


def test_frame_folders_are_held_out_too():
    for number in range(4):
        picture(f"all/bear/{number}.png", number)
        picture(f"all/bus/{number}.png", 100 + number)
    assert levels(pool_of("all", eval_resource_files="all/bus")).tolist() == [0, 1, 2, 3]


def test_without_held_out_clips_evaluation_shows_trainings():
    clip("a.mp4")
    assert names(pool_of("a.mp4", evaluation=True)) == ["a.mp4"]


def test_a_pool_is_decoded_once_until_a_file_changes(monkeypatch):
    clip("a.mp4", level=20)
    first = pool_of("a.mp4")
    with monkeypatch.context() as patch:
        patch.delattr(library, "fill_pool")
        again = pool_of("a.mp4")
    assert np.array_equal(again.frames, first.frames)
    assert isinstance(again.frames.base, np.memmap)
    clip("a.mp4", level=150)
    assert levels(pool_of("a.mp4"))[0] == pytest.approx(150, abs=5)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [(".npy", lambda old: old[:-9]), (".npy", lambda old: old[:-9] + bytes(9)), (".json", lambda old: old[:20])],
)
def test_a_damaged_cache_is_rebuilt(suffix, damage):
    clip("a.mp4")
    expected = pool_of("a.mp4").frames.copy()
    (file,) = cache_folder().glob(f"*{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert np.array_equal(pool_of("a.mp4").frames, expected)


def test_an_unusable_cache_folder_is_only_a_warning(monkeypatch, caplog):
    clip("a.mp4")
    monkeypatch.setenv("TFRL_CACHE", "a.mp4/cache")
    assert pool_of("a.mp4").lengths == [12]
    assert "cannot cache backgrounds" in caplog.text


RANK = """
import os, sys, time, numpy as np
from tfrl.envs.backgrounds import cache, pool
def build():
    print("built")
    time.sleep(0.5)
    return pool.Pool(np.full((3, 4, 4, 1), 7, np.uint8), [3], [], [], 0)
if "killed" in sys.argv:
    np.save = lambda file, frames: (file.write(b"half"), file.flush(), os.kill(os.getpid(), 9))
print("ready", flush=True)
sys.stdin.read()
print(cache.cached_pool("recipe", build).frames.sum())
"""


def test_ranks_that_start_together_build_once_even_after_a_killed_one():
    killed = subprocess.run([sys.executable, "-c", RANK, "killed"], input=b"", capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ranks = [subprocess.Popen([sys.executable, "-c", RANK], **pipes) for _ in range(8)]
    assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * 8
    for rank in ranks:
        rank.stdin.close()
    assert sorted(rank.stdout.read() for rank in ranks) == ["336\n"] * 7 + ["built\n336\n"]
    assert [rank.wait() for rank in ranks] == [0] * 8
    assert not list(cache_folder().glob("*.partial"))


@pytest.mark.parametrize("size", [1, 2**20, 2**20 + 1, 5 * 2**20 + 7, 40 * 2**20])
def test_a_fingerprint_follows_the_content_to_the_last_byte_and_not_the_name(size):
    for name, last in {"a": b"1", "b": b"1", "c": b"2"}.items():
        with Path(name).open("wb") as file:
            file.seek(size - 1)
            file.write(last)
    assert fingerprint(Path("a")) == fingerprint(Path("b")) != fingerprint(Path("c"))
