"""The formats that a policy is exported in, and what can be checked of an export before TensorFlow loads."""

import importlib.util
from pathlib import Path

from tfrl.core.errors import InputError

SUFFIXES = {"savedmodel": "", "onnx": ".onnx", "tflite": ".tflite"}
FORMS = ("robot", "observations")


def export_format(path: Path, wanted: str | None) -> str:
    """The `wanted` format, or else the one that the path's suffix names. Raises if it cannot be written there."""
    named = next((name for name, suffix in SUFFIXES.items() if suffix == path.suffix.lower()), "savedmodel")
    chosen = wanted or named
    if chosen not in SUFFIXES:
        raise InputError(f"format must be one of {', '.join(SUFFIXES)}, not {chosen!r}")
    if named not in (chosen, "savedmodel"):
        raise InputError(f"{path} is named as a file of {named}, but the format is {chosen}")
    if chosen == "onnx" and importlib.util.find_spec("tf2onnx") is None:
        raise InputError("the format onnx needs tf2onnx: pip install 'tfrl[onnx]'")
    if chosen != "savedmodel" and path.exists():
        raise InputError(f"{path} already exists; export needs a new file")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists; export needs a new or empty folder")
    return chosen
