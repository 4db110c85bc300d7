"""Settings files and presets: YAML or JSON, as editors really save them."""

import codecs
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tfrl.config.catalog import SPELLINGS, SettingsSource
from tfrl.config.consent import Consent, runs_holding
from tfrl.core.errors import InputError, suggest

MAX_FILE_BYTES = 16 * 2**20  # room for a list of 100,000 background files

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the checkout's configs/ folder as tfrl/presets/.
PRESET_FOLDER = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESET_FOLDER.glob("*.yaml"))}


def read_layers(raw: Mapping[str, Any], consent: Consent | None = None, env: str | None = None) -> list[SettingsSource]:
    """The layers of each preset or file that `raw["config"]` names, in order, and then the rest of `raw`.

    `raw` may itself come from a file, so only `consent` allows anything. `env` replaces the layers' own.
    """
    consent = consent or Consent()
    *layers, own = _read_layers(raw, consent, "explicit", (), ())
    layers.append(SettingsSource({**own.values, **consent.settings}))
    if env is None:
        consent.check_imports(layers)
    return layers


def _read_layers(
    raw: Mapping[str, Any], consent: Consent, kind: str, parents: tuple[Path, ...], runs: tuple[Path, ...]
) -> list[SettingsSource]:
    values = consent.disregard_in(raw)
    names = values.pop("config", None) or []
    layers = []
    for name in names if isinstance(names, list | tuple) else [names]:
        named = _locate(str(name), parents[-1].parent if parents else Path())
        path = named / "config.yaml" if named.is_dir() else named
        if path.resolve() in parents:
            raise InputError(f"config {name} includes itself")
        try:
            its_kind = "preset" if path.resolve().parent == PRESET_FOLDER else "file"
            its_runs = (*runs, *runs_holding(named))
            layers += _read_layers(read_document(path), consent, its_kind, (*parents, path.resolve()), its_runs)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return [*layers, SettingsSource.parse(values, kind, runs)]


def dump(values: Mapping[str, Any]) -> str:
    """Settings as the text of a file that `--config` reads back."""
    spelled = {SPELLINGS.get(name, name): value for name, value in values.items()}
    return yaml.safe_dump(spelled, sort_keys=False, allow_unicode=True, width=120)


def _locate(name: str, folder: Path) -> Path:
    if name in presets():
        return presets()[name]
    path = folder / Path(name).expanduser()
    if not (path / "config.yaml" if path.is_dir() else path).exists():
        hint = suggest(name, presets()) or f"; the presets are {', '.join(presets())}"
        raise InputError(f"config {name} is neither a preset nor a file{hint}")
    return path


def read_document(path: Path, depth: int = 1) -> dict[str, Any]:
    """Scalars stay text. Lists and mappings may lie `depth` deep within the file's own mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a settings file may hold at most {MAX_FILE_BYTES // 2**20} MB")
    text = _decode(content)
    try:
        return _parse(text, depth)
    except InputError:  # YAML refuses tabs, and text pasted from a web page brings no-break spaces
        return _parse(text.replace("\t", " ").replace("\u00a0", " "), depth)


def _parse(text: str, depth: int) -> dict[str, Any]:
    try:
        document = json.loads(text, object_pairs_hook=_unique, parse_int=str, parse_float=str)
    except json.JSONDecodeError:
        document = _parse_yaml(text, depth)
    if not isinstance(document, dict):
        raise InputError("expected one `name: value` on each line")
    return document


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Windows PowerShell's default
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _parse_yaml(text: str, depth: int) -> Any:
    """Leaves scalars as text for each setting to read by its own type, since YAML takes `010` for 8."""
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " (put quotes around a value that starts with *)" if "alias" in str(error) else ""
        raise InputError(f"{line}not valid YAML or JSON: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError("not a text file") from None
    if root is None:
        raise InputError("it holds no settings")
    if not isinstance(root, yaml.MappingNode):
        return None
    return _unique([(str(key.value), _value(key, node, depth)) for key, node in root.value])


def _value(key: yaml.Node, node: yaml.Node, depth: int) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode) and depth:
        return [_value(key, item, depth - 1) for item in node.value]
    if isinstance(node, yaml.MappingNode) and depth > 1:
        return _unique([(str(name.value), _value(name, item, depth - 1)) for name, item in node.value])
    raise InputError(
        f"line {key.start_mark.line + 1}: {key.value} holds nested settings, but settings are one flat list"
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{key} is given twice")
        mapping[key] = value
    return mapping
