"""Pools on disk, so that a machine decodes each once and its ranks map the same memory."""

import dataclasses
import fcntl
import hashlib
import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.envs.backgrounds.pool import Pool

_VERSION = 2  # of everything that decides a pool's content, the generator included

log = logging.getLogger("tfrl")


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "tfrl")
    return Path(os.environ.get("TFRL_CACHE") or shared).expanduser() / "backgrounds"


def cached_pool(recipe: Any, build: Callable[[], Pool]) -> Pool:
    """The pool that `build` makes. `recipe` holds, as plain values, all that its content depends on."""
    entry = cache_folder() / hashlib.sha256(json.dumps([_VERSION, recipe]).encode()).hexdigest()[:32]
    built = None
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        # One process builds while the others wait. The kernel releases the lock of a process that is killed.
        with entry.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if pool := _load(entry):
                return pool
            built = build()
            if built.lengths:
                _store(entry, built)
            return _load(entry) or built
    except OSError as error:
        if pool := _load(entry):  # a read-only cache that is already filled
            return pool
        log.warning(
            "cannot cache backgrounds in %s (%s), so each rank keeps its own; set TFRL_CACHE to a writable folder",
            entry.parent,
            error.strerror or error,
        )
        return built or build()


def _load(entry: Path) -> Pool | None:
    """None if the entry is absent or damaged."""
    try:
        index = json.loads(entry.with_suffix(".json").read_bytes())
        frames = np.asarray(np.load(entry.with_suffix(".npy"), mmap_mode="r"))
        return Pool(frames, **index["pool"]) if hashlib.sha256(frames.data).hexdigest() == index["sha256"] else None
    except (OSError, ValueError, EOFError, KeyError, TypeError):
        return None


def _store(entry: Path, pool: Pool) -> None:
    """Replaces the frames by renaming, because running jobs may have mapped the old file."""
    partial = entry.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            np.save(file, pool.frames)
        partial.replace(entry.with_suffix(".npy"))
    finally:
        partial.unlink(missing_ok=True)
    facts = {field.name: getattr(pool, field.name) for field in dataclasses.fields(pool) if field.name != "frames"}
    index = {"pool": facts, "sha256": hashlib.sha256(pool.frames.data).hexdigest()}
    entry.with_suffix(".json").write_text(json.dumps(index))
