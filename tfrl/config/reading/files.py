"""From flags or keywords, and the presets and files that they name, to layers of settings."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tfrl.config.catalog import SETTINGS, SPELLINGS, SettingsSource, canonical
from tfrl.config.consent import Consent, runs_holding
from tfrl.config.defaults import presets
from tfrl.config.dialects import zoo
from tfrl.config.dialects.aliases import NESTED, Translation, from_keywords
from tfrl.config.dialects.recounting import recount
from tfrl.config.fields import Setting
from tfrl.config.plugins import (
    KINDS,
    anchored,
    changed_items,
    is_loaded,
    is_reference,
    reference_to,
    references_in,
    short_form,
)
from tfrl.config.reading import by_env
from tfrl.config.reading.documents import MAX_FILE_BYTES, Document, load_document
from tfrl.config.reading.own_settings import flattened, own_settings
from tfrl.config.registry import ALGORITHMS, Algorithm
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError, suggest

MAX_FILES = 100
MAX_TOTAL_BYTES = 2 * MAX_FILE_BYTES


@dataclass(frozen=True)
class Call:
    """What a call from Python has decided, besides its keywords."""

    base: Sequence[SettingsSource]  # the layers that come before them
    env_id: str | None  # of the env that it was given: "custom" if that has no id


@dataclass(frozen=True)
class _Written:
    """One source as it was typed. What its names mean depends on the algorithm, which a later source may choose."""

    values: Mapping[str, Any]
    kind: str
    paths: tuple[Path, ...] = ()  # of the files that led to it, and then its own
    runs: tuple[Path, ...] = ()


Documents = Callable[[Path], Document]
"""Reads a file. One that remembers lets settings be read twice, although a pipe can be read only once."""


def read_layers(
    raw: Mapping[str, Any],
    consent: Consent | None = None,
    call: Call | None = None,
    *,
    base: Sequence[SettingsSource] = (),
    documents: Documents | None = None,
) -> list[SettingsSource]:
    """The layers of each preset or file that `raw["config"]` names, in order, and last the rest of `raw`.

    `raw` may itself come from a file, so only `consent` allows anything. Plug-ins are imported here, also those of the
    `base` layers that come before. A `call` checks its env's imports for itself, when it makes one.
    """
    consent, base = consent or Consent(), call.base if call else base
    sources, given, moved = _gather(raw, consent, call, base, documents)
    learner, own = _learner(given), flattened(own_settings(given))

    layers: list[tuple[SettingsSource, Mapping[str, int]]] = []
    for place, source in enumerate(sources):
        values = {name: value for name, value in source.values.items() if canonical(name) not in own}
        is_replaced = source.kind != "explicit" and _has_replaced_plugin(sources[: place + 1], given)
        if is_replaced and source.runs:
            values = _built_in(values)
        # Under TRPO, `batch_size` and `target_kl` mean one thing in a run's config.yaml and another in a script.
        is_script = (call and source is sources[-1]) or len(_built_in(values)) < len(values)
        with _blaming(source.paths):
            meant = from_keywords(values, learner) if is_script else Translation(values)
            if meant.optional:
                layers.append((SettingsSource.parse(meant.optional, "preset"), {}))
            settings = consent.disregard_in(_built_in(meant.settings) if is_replaced else meant.settings)
            settings |= {name: value for name, value in source.values.items() if canonical(name) in own}
            layer = SettingsSource.parse(settings, source.kind, source.runs, own)
            preset = source.paths[-1].stem if source.kind == "preset" and source.paths else ""
            layers.append((dataclasses.replace(layer, preset=preset), meant.counts))
    if consent.settings or moved:  # it may go unused, as by those of a study's runs that read no demonstrations
        layers.insert(-1, (SettingsSource.parse(consent.settings | moved, "preset"), {}))
    if call is None:
        consent.check_imports([layer for layer, _ in layers])
    return recount(layers, learner, base)


def read_own_settings(
    raw: Mapping[str, Any],
    consent: Consent | None = None,
    base: Sequence[SettingsSource] = (),
    documents: Documents | None = None,
) -> dict[str, dict[str, Setting]]:
    """The settings that the plug-ins of `read_layers` declare, by reference."""
    return own_settings(_gather(raw, consent or Consent(), None, base, documents)[1])


def _gather(
    raw: Mapping[str, Any],
    consent: Consent,
    call: Call | None,
    base: Sequence[SettingsSource],
    documents: Documents | None,
) -> tuple[list[_Written], dict[str, Any], dict[str, Any]]:
    """The sources, the unchecked values that they end up with, and the references that have moved."""
    sources = list(_Includes(documents).of(_Written(raw, "explicit")))
    if any(source.kind == "zoo" for source in sources):
        given = merge(base) | {canonical(name): value for each in sources for name, value in each.values.items()}
        sources = _with_zoo_entries(sources, given, call)
    sources = _with_table_rows(sources, base, call)
    for place, source in enumerate(sources):
        folder = source.paths[-1].resolve().parent if source.paths else Path()
        sources[place] = dataclasses.replace(source, values=with_plain_references(source.values, folder))
    written = [SettingsSource(_by_field(each.values), each.kind, each.runs) for each in sources]
    env = [SettingsSource({"env": anchored(call.env_id, Path())})] if call and call.env_id else []
    layers = [*base, *written, *env]
    moved = consent.load_plugins(layers)
    return sources, {name: value for each in layers for name, value in each.values.items()} | moved, moved


def with_plain_references(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Makes paths that are relative to `folder` absolute, and turns Python's objects into references."""

    def plain(item: Any) -> Any:
        if callable(item) or isinstance(item, Algorithm):
            return reference_to(item)
        return anchored(item, folder)

    values = dict(values)
    if isinstance(nested := values.get("policy_kwargs"), Mapping) and is_reference(nested.get("torso")):
        values["policy_kwargs"] = {name: value for name, value in nested.items() if name != "torso"}
        values["torso"] = nested["torso"]
    return {name: changed_items(value, plain) if canonical(name) in KINDS else value for name, value in values.items()}


def _by_field(values: Mapping[str, Any]) -> dict[str, Any]:
    return {canonical(name): value for name, value in values.items()}


def _built_in(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if canonical(name) in (*SETTINGS, "allow")}


def _has_replaced_plugin(sources: Sequence[_Written], final: Mapping[str, Any]) -> bool:
    """Whether a later source replaces a plug-in of these. Its settings then go with it, and it is not imported."""
    so_far = {name: value for source in sources for name, value in _by_field(source.values).items()}
    used = {short_form(reference) for _, reference in references_in(final)}
    return any(short_form(reference) not in used for _, reference in references_in(so_far))


def _with_table_rows(sources: Sequence[_Written], base: Sequence[SettingsSource], call: Call | None) -> list[_Written]:
    """Puts after each source the rows of its `by_env` that match the run's env."""
    named = merge(base) | {canonical(name): value for each in sources for name, value in each.values.items()}
    expanded = []
    for source in sources:
        own = dict(source.values)
        with _blaming(source.paths):
            rows = by_env.rows_for(own.pop(by_env.KEY, {}), (call and call.env_id) or named.get("env"))
        expanded += [dataclasses.replace(source, values=values) for values in (own, *rows)]
    return expanded


def _with_zoo_entries(sources: Sequence[_Written], given: Mapping[str, Any], call: Call | None) -> list[_Written]:
    """Replaces each of RL Zoo's files by its entry for the run's env, and puts what that entry assumes first."""
    env_id = (call and call.env_id) or given.get("env")
    assumed, replaced = {}, list(sources)
    for place, source in enumerate(sources):
        if source.kind == "zoo":
            stem = source.paths[-1].stem  # as in hyperparams/sac.yml
            kind = {"algo": stem} if stem in ALGORITHMS and "algo" not in given else {}
            with _blaming(source.paths):
                its_id, entry = zoo.choose_entry(source.values, env_id)
            assumed = kind | zoo.assumed_by(
                entry, _learner({**kind, **given}), its_id, merge(call.base if call else [])
            )
            # As "explicit", it is refused where it does not apply, although later flags name the env and algorithm.
            values = entry if env_id else entry | {"env": its_id}
            replaced[place] = dataclasses.replace(source, values=values, kind="explicit")
    return [_Written(assumed, "preset"), *replaced]


def read_document(path: Path, depth: int = 1) -> dict[str, Any]:
    """Scalars stay text. Lists and mappings may lie `depth` deep within the file's own mapping."""
    document = load_document(path)
    document.require_depth(depth)
    return document.values


def dump(values: Mapping[str, Any]) -> str:
    """Settings as the text of a file that `--config` reads back."""
    spelled = {SPELLINGS.get(name, name): value for name, value in values.items()}
    return yaml.dump(spelled, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Outside quotes, the reader may take a no-break space for a separator."""
        return super().represent_scalar(tag, value, '"' if "\u00a0" in value else style)


class _Includes:
    """Follows `config` from file to file. A file counts towards the limits each time that it is named."""

    def __init__(self, documents: Documents | None) -> None:
        self._files = self._size = 0
        self._load = documents or functools.cache(load_document)

    def of(self, source: _Written) -> Iterator[_Written]:
        """All that a source includes, and then the rest of it."""
        values = dict(source.values)
        names = values.pop("config", None) or []
        for name in names if isinstance(names, list | tuple) else [names]:
            yield from self.of(self._read(str(name), source))
        yield dataclasses.replace(source, values=values)

    def _read(self, name: str, parent: _Written) -> _Written:
        with _blaming(parent.paths):
            named = _locate(name, parent.paths[-1].resolve().parent if parent.paths else Path())
            path = named / "config.yaml" if named.is_dir() else named
            if path.resolve() in map(Path.resolve, parent.paths):
                raise InputError(f"config {name} includes itself")
        paths = (*parent.paths, path)
        with _blaming(paths):
            document = self._load(path.resolve() if path.is_file() else path)  # a pipe has no other name
            self._files, self._size = self._files + 1, self._size + document.size
            if self._files > MAX_FILES or self._size > MAX_TOTAL_BYTES:
                limits = f"{MAX_FILES} files and {MAX_TOTAL_BYTES // 2**20} MB"
                raise InputError(f"config may include at most {limits} in all, counting each repeat")
            if zoo.is_zoo_file(document.values):
                kind = "zoo"
            else:
                kind = "preset" if path.resolve() == presets().get(path.stem) else "file"
                document.require_depth(1, exempt=(*NESTED, *zoo.STRUCTURED, by_env.KEY))
        return _Written(document.values, kind, paths, (*parent.runs, *runs_holding(named)))


@contextlib.contextmanager
def _blaming(paths: Sequence[Path]) -> Iterator[None]:
    """Puts before an error the file that the user named, and the one at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(": ".join(map(str, [*paths[:1], *paths[1:][-1:], error]))) from None


def _locate(name: str, folder: Path) -> Path:
    if name in presets():
        return presets()[name]
    with contextlib.suppress(OSError, RuntimeError):  # such as a name that is too long, or ~nobody
        path = folder / Path(name).expanduser()
        if (path / "config.yaml" if path.is_dir() else path).exists():
            return path
    hint = suggest(name, presets()) or "; `tfrl presets` lists the presets"
    raise InputError(f"config {name} is neither a preset nor a file{hint}")


def _learner(given: Mapping[str, Any]) -> str:
    """The algorithm in whose sense keywords are meant. A wrong name is refused later, with its file."""
    name = "gail_learner" if given.get("algo") == "gail" else "algo"
    chosen = str(given.get(name))
    return chosen if chosen in ALGORITHMS or (name == "algo" and is_loaded(chosen)) else SETTINGS[name].default
