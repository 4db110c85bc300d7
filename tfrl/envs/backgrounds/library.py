"""Choosing the pool that settings ask for: generated or from files, for training or held out."""

import contextlib
import functools
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.endings import heartbeat
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.cache import cached_pool
from tfrl.envs.backgrounds.decoding import read_clip
from tfrl.envs.backgrounds.files import also_in, find_files, group_into_clips, list_briefly
from tfrl.envs.backgrounds.filming import film_clip
from tfrl.envs.backgrounds.generated import generate_clip
from tfrl.envs.backgrounds.pool import Clip, Frame, Pool, fill_pool
from tfrl.envs.media import quiet_codecs

POOL_LIMIT = 2**30  # bytes
_SHORTEST_EXCERPT = 10  # frames; with fewer, video would be mere flicker
_GENERATORS: dict[str, tuple[Callable[[int, bool], Iterator[np.ndarray]], dict[str, int]]] = {
    "generated": (generate_clip, {"video": 50, "images": 5}),
    "filmed": (film_clip, {"video": 16, "images": 2}),
}
"""By their names in the cache: what makes a clip, and the frames taken of each."""
_CLIPS_BY_DISTRACTION = {"easy": 4, "medium": 8}

log = logging.getLogger("tfrl")


def load_pool(settings: EnvSettings, size: int, evaluation: bool) -> Pool:
    total, color, video = _frames_kept(settings, size), settings.pool_in_color, settings.img_source == "video"
    room = max(1, total // _SHORTEST_EXCERPT) if video else total
    wanted = (settings.num_clips or _CLIPS_BY_DISTRACTION.get(settings.distraction, total)) if video else total
    shape: dict[str, Any] = {"total_frames": total, "most_clips": min(room, wanted), "size": size, "color": color}

    name = "eval_resource_files" if evaluation and settings.eval_resource_files else "resource_files"
    if not getattr(settings, name):
        if settings.eval_resource_files:  # a mistake should show now, not at the first evaluation
            find_files("eval_resource_files", settings.eval_resource_files)
        kind = "filmed" if color and settings.distractor_version > 1 else "generated"
        generate, lengths = _GENERATORS[kind]
        count = min(wanted, -(-total // lengths[settings.img_source]))
        clips = [functools.partial(_generated, generate, number, evaluation) for number in range(count)]
        return _pool(clips, shape, origin=[kind, count, evaluation])

    files = find_files(name, getattr(settings, name)) if evaluation else _training_files(settings)
    groups = group_into_clips(files) if video else [[file] for file in files]
    versions = [(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    pool = _pool([functools.partial(_decoded, group) for group in groups], shape, origin=[video, versions])
    if not pool.lengths:
        raise InputError(f"{name}: nothing in {list_briefly(getattr(settings, name))} could be decoded")
    if pool.unreadable:
        log.warning("%s: skipped what could not be decoded: %s", name, list_briefly(pool.unreadable))
    if pool.left_out and room <= wanted:
        log.warning(
            "%s: total_frames %d has room for only %d of %d %s, chosen evenly; %d would include all",
            *(name, total, len(pool.lengths), len(groups), "clips" if video else "files"),
            len(groups) * (_SHORTEST_EXCERPT if video else 1),
        )
    return pool


def _frames_kept(settings: EnvSettings, size: int) -> int:
    """Clamps the pool to 1 GiB. Where more was asked for by name, `require_pool_fits` has refused it."""
    return min(settings.total_frames, POOL_LIMIT // (size * size * (3 if settings.pool_in_color else 1)))


def require_pool_fits(settings: EnvSettings) -> None:
    if settings.uses_pool and settings.total_frames > (most := _frames_kept(settings, max(*settings.frame_shape, 1))):
        raise InputError(f"total_frames must be at most {most} at this image size (1 GiB), not {settings.total_frames}")


def _pool(clips: Sequence[Clip], shape: dict[str, Any], origin: list[Any]) -> Pool:
    def build() -> Pool:
        with quiet_codecs():
            return fill_pool(clips, **shape)

    return cached_pool([shape, origin], build)


def _decoded(files: list[Path]) -> Generator[Frame, None, None]:
    with contextlib.closing(read_clip(files)) as frames:
        for frame in frames:
            heartbeat.beat()
            yield frame


def _generated(
    generate: Callable[[int, bool], Iterator[np.ndarray]], number: int, held_out: bool
) -> Generator[Frame, None, None]:
    for picture in generate(number, held_out):
        heartbeat.beat()
        yield None, picture


def _training_files(settings: EnvSettings) -> list[Path]:
    files = find_files("resource_files", settings.resource_files)
    if not settings.eval_resource_files:
        return files
    overlap = also_in(files, find_files("eval_resource_files", settings.eval_resource_files))
    if len(overlap) == len(files):
        raise InputError(f"eval_resource_files holds out all of resource_files ({list_briefly(files)})")
    if overlap:
        log.warning("resource_files overlap eval_resource_files, so training leaves out %s", list_briefly(overlap))
    held_out = set(overlap)
    return [file for file in files if file not in held_out]
