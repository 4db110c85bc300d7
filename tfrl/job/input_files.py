"""Knowing a run's clips and demonstrations by their content, so that it can resume after they have moved."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.files import fingerprint, list_briefly
from tfrl.job.job import Job

FILE_SETTINGS = {"resource_files": "training", "eval_resource_files": "evaluation", "expert_dataset": "expert"}
"""The settings that name files, and the use that each set of files has."""


def read_contents(job: Job) -> dict[str, list[str]]:
    """Digests by use, with the backgrounds in the order of `job.backgrounds`."""
    contents = {use: [fingerprint(Path(file)) for file in files] for use, files in job.backgrounds.items()}
    if job.expert:
        digest = hashlib.sha256()
        for array in (job.expert.observations, job.expert.actions):
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        contents["expert"] = [digest.hexdigest()[:32]]
    return contents


def compare_files(run: Path, checkpoint: State, job: Job, contents: State) -> list[str]:
    """Refuses a changed setting that names other files than the checkpoint's. Returns warnings of any other doubts."""
    settings, warnings = job.config.values(), []
    for name, use in FILE_SETTINGS.items():
        was, now_is = checkpoint["settings"].get(name), settings.get(name)
        has_moved = bool(was and now_is and was != now_is)
        old_files = [was] if use == "expert" and was else checkpoint["backgrounds"].get(use, [])
        new_files = [now_is] if use == "expert" and now_is else job.backgrounds.get(use, [])

        # The first checkpoints have paths but no digests. Files that are still there can stand in for them.
        goes_by_name = False
        if "contents" in checkpoint:
            old, new = checkpoint["contents"].get(use, []), contents.get(use, [])
        elif old_files == new_files:
            continue
        elif all(Path(file).is_file() for file in [*old_files, *new_files]):
            old, new = ([fingerprint(Path(file)) for file in files] for files in (old_files, new_files))
        else:
            old, new, goes_by_name = _inner_names(old_files), _inner_names(new_files), True

        if has_moved and sorted(old) != sorted(new):
            difference = _describe(dict(zip(old, old_files, strict=True)), dict(zip(new, new_files, strict=True)))
            raise InputError(
                f"{run} holds a run with other files: {name} was {was!r} and is now {now_is!r}, which {difference}. "
                "Name the same files, wherever they now are, or choose another logdir"
            )
        if old != new:
            change = "expert_dataset now holds other steps"
            if use != "expert":
                is_reordered = sorted(old) == sorted(new)
                change = "the patterns now match " + (
                    "the background files in another order" if is_reordered else "other background files"
                )
            warnings.append(f"{change}, so the resumed run is not bit-exact")
        elif goes_by_name:
            warnings.append(f"the checkpoint knows the {use} files only by name, so their content was not checked")
    return list(dict.fromkeys(warnings))


def _inner_names(files: Sequence[str]) -> list[str]:
    """The paths within the deepest folder that holds them all, which stay the same when that folder moves."""
    paths = [Path(file).absolute() for file in files]
    folder = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [str(path.relative_to(folder)) for path in paths]


def _describe(old: dict[str, str], new: dict[str, str]) -> str:
    lost, gained = ([file for key, file in one.items() if key not in other] for one, other in ((old, new), (new, old)))
    parts = [
        f"{verb} {list_briefly(files)}" for verb, files in (("lacks what was in", lost), ("adds", gained)) if files
    ]
    return " and ".join(parts) or "has another number of copies of them"
