"""Saying which backgrounds an evaluation shows, and refusing to pass training's off as held out."""

from collections.abc import Mapping, Set
from typing import Any

from tfrl.config.plugins import short_form
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.files import find_files, fingerprint, list_briefly

_WITHOUT_FILES = {"none": "the stock scene", "color": "plain colours", "noise": "noise"}


def describe_backgrounds(settings: EnvSettings, seen: Set[str]) -> str:
    """Words that can follow "a score on". `seen` are the digests of the files that the agent has trained on."""
    if not settings.uses_pool:
        return _WITHOUT_FILES.get(settings.img_source) or f"the backgrounds of {short_form(settings.img_source)}"
    things = "clips" if settings.img_source == "video" else "pictures"
    name = "eval_resource_files" if settings.eval_resource_files else "resource_files"
    if not (patterns := getattr(settings, name)):
        return f"held-out generated {things}"
    files = find_files(name, patterns)
    known = [file for file in files if fingerprint(file) in seen]
    if not known:
        return f"held-out {things} from {list_briefly(patterns)}"
    if name == "resource_files":
        return f"{things} that it trained on, from {list_briefly(patterns)}"
    raise InputError(f"eval_resource_files are not held out: the agent has trained on {list_briefly(known)}")


def clips_seen_by(snapshot: Mapping[str, Any]) -> set[str]:
    """Of format 1, only a run's checkpoints have digests. Otherwise the files count that its settings name today."""
    if "seen_clips" in snapshot or "contents" in snapshot:
        return set(snapshot["seen_clips"] if "seen_clips" in snapshot else snapshot["contents"]["training"])
    trained, held_out = (snapshot["settings"].get(name) or [] for name in ("resource_files", "eval_resource_files"))
    return _digests(trained) - _digests(held_out)


def _digests(patterns: list[str]) -> set[str]:
    try:
        return set(map(fingerprint, find_files("", patterns)))
    except InputError:
        return set()
