"""The content of all that makes a run, besides its settings. It can resume after files have moved, but not changed."""

import collections
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.config.code_files import helper_files, nested_imports
from tfrl.config.plugins import file_of, is_gymnasium_id, reference_digests, references_in
from tfrl.config.settings.environment import CUSTOM
from tfrl.core.data import Demonstrations, State
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.files import fingerprint, list_briefly
from tfrl.envs.dmc.ids import is_dmc, own_task
from tfrl.envs.dmc.model_files import model_digests
from tfrl.envs.gym.description import describe_id, describe_source
from tfrl.envs.gym.ids import find_spec

Sources = dict[str, dict[str, str]]
"""For each use, digests by the name of a file or an argument. An empty digest is unknown."""

USES = {
    "code": "its plug-ins",
    "task": "its environment",
    "training": "resource_files",
    "evaluation": "eval_resource_files",
    "expert": "expert_dataset",
}
FILE_SETTINGS = ("resource_files", "eval_resource_files", "expert_dataset")


def read_code(settings: Mapping[str, Any], source: Any) -> Sources:
    """The plug-ins and the task. A factory is called, so no other environment may be open yet."""
    references = [each for kind, each in references_in(settings) if kind != "env" or not is_gymnasium_id(each)]
    _refuse_shared_helper_names([file for file in map(file_of, references) if file])
    code = {name: each for one in references if one != settings["env"] for name, each in reference_digests(one).items()}
    return {"code": code, "task": _task_digests(settings["env"], source)}


def read_data(backgrounds: Mapping[str, Sequence[str]], dataset: str, expert: Demonstrations | None) -> Sources:
    sources = {use: {file: fingerprint(Path(file)) for file in files} for use, files in backgrounds.items()}
    if expert:
        digest = hashlib.sha256()
        for array in (expert.observations, expert.actions, *(expert.outcomes or ())):
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        sources["expert"] = {dataset: digest.hexdigest()[:32]}
    return sources


def _task_digests(env: str, source: Any) -> dict[str, str]:
    if env == CUSTOM:
        return {} if source is None else describe_source(source)
    if task := own_task(env):
        has_model = isinstance(getattr(task, "xml", None), str | Path)  # if not, loading the task says so
        return reference_digests(env) | (model_digests(task.model_source()) if has_model else {})
    return {} if is_dmc(env) else describe_id(find_spec(env))


def _refuse_shared_helper_names(files: Sequence[Path]) -> None:
    """A process has one module of each name, and an import within a function would get whichever came last."""
    helpers = {helper for file in files for helper in helper_files(file)}
    late = {name for file in {*files, *helpers} for name in nested_imports(file)}
    for name, count in collections.Counter(helper.stem for helper in helpers).items():
        if count > 1 and name in late:
            raise InputError(f"two plug-ins have a module {name}, which a function imports; import it at the top")


def saved_sources(checkpoint: State) -> Sources:
    """A checkpoint of format 1 knows only data, and the first ones only by path, where it may still be."""
    if "sources" in checkpoint:
        return dict(checkpoint["sources"])
    dataset = checkpoint["settings"].get("expert_dataset")
    sources = {}
    for use, files in (checkpoint["backgrounds"] | ({"expert": [dataset]} if dataset else {})).items():
        present = (fingerprint(Path(file)) if use != "expert" and Path(file).is_file() else "" for file in files)
        sources[use] = dict(zip(files, checkpoint.get("contents", {}).get(use) or present, strict=True))
    return sources


def differences(then: Sources, now: Sources) -> dict[str, str]:
    """What has changed, in words, by use. Files without a digest go by their names within their folder."""
    found = {}
    for use, old in then.items():
        new = now.get(use, {})
        if not all(old.values()):
            old, new = _inner_names(old), _inner_names(new)
        if sorted(old.values()) == sorted(new.values()):
            continue
        lost, gained = (
            {_label(name): name for name, digest in one.items() if digest not in known}
            for one, known in ((old, set(new.values())), (new, set(old.values())))
        )
        kinds = {
            "changed": [name for label, name in gained.items() if label in lost],
            "gone": [name for label, name in lost.items() if label not in gained],
            "new": [name for label, name in gained.items() if label not in lost],
        }
        parts = [f"{kind}: {list_briefly(names)}" for kind, names in kinds.items() if names]
        found[use] = f"{USES[use]} ({'; '.join(parts) or 'another number of copies of a file'})"
    return found


def summarized(sources: Sources) -> dict[str, str]:
    """One digest for each use that has anything, whatever its files' names and order."""
    joined = {use: " ".join(sorted(digests.values())) for use, digests in sources.items() if digests}
    return {use: hashlib.sha256(text.encode()).hexdigest()[:32] for use, text in joined.items()}


def _label(name: str) -> str:
    return Path(name).name


def _inner_names(files: Mapping[str, str]) -> dict[str, str]:
    """The paths within the deepest folder that holds them all, which stay the same when that folder moves."""
    paths = {file: Path(file).absolute() for file in files}
    folder = os.path.commonpath([path.parent for path in paths.values()]) if paths else ""
    return {file: str(path.relative_to(folder)) for file, path in paths.items()}
