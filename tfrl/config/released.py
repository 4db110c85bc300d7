"""What lets a run outlive the defaults that it started with."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrl.config.catalog import ALTERNATIVES, SETTINGS, SettingsSource
from tfrl.config.consent import runs_holding
from tfrl.config.plugins import references_in
from tfrl.config.resolve import merge

BEFORE_THEY_EXISTED: dict[str, Any] = {
    "aux_losses": [],
    "center_bonus": False,
    "center_values": False,
    "distractor_version": 1,
    "encoder": "nature",
    "epsilon_hold": 1,
    "foreground": "none",
    "image_layout": "channels_last",
    "rdb_features": "control",
    "scale_actions": False,
    "shared_torso": False,
    "simplify_meshes": False,
    "stagger": False,
    "weight_decay": 0.0,
}
"""For each setting that a released run may lack, the value that describes that run, where the default does not."""

_NOT_INHERITED = ("threads", "eager", "env_workers", "precision", "logdir", "accept_changes", "allow_pickle", "track")

OPERATIONAL = frozenset(
    {*_NOT_INHERITED, "label", "verbose", "stall_timeout", "save_minutes", "save_replay", "log_info"}
)
"""How the job is operated, as opposed to what it computes. A resumed run may change these."""


def saved_layer(snapshot: Mapping[str, Any], path: Path | None = None) -> SettingsSource:
    """The settings of the agent at `path`, without those that belonged to the machine or the person who trained it."""
    values = BEFORE_THEY_EXISTED | snapshot["settings"]
    kept = {name: value for name, value in values.items() if name not in _NOT_INHERITED}
    # Only its plug-ins could check their settings, and those are not imported here.
    own = {name: kept.pop(name) for name in list(kept) if name not in SETTINGS and references_in(values)}
    runs = runs_holding(path.expanduser()) if path else ()
    return SettingsSource({**SettingsSource.parse(kept, "saved").values, **own}, "saved", runs)


def chosen_names(layers: Sequence[SettingsSource]) -> frozenset[str]:
    """The settings that a command does not leave to their defaults."""
    return _with_alternatives(set(merge([layer for layer in layers if layer.kind != "saved"])))


def _with_alternatives(names: set[str]) -> frozenset[str]:
    return frozenset(names.union(*(pair for pair in ALTERNATIVES if names.intersection(pair))))


def presets_of(layers: Sequence[SettingsSource]) -> dict[str, list[str]]:
    """What a checkpoint keeps of a command's presets: their names, and the settings that they alone chose."""
    own = chosen_names(layers) - chosen_names([layer for layer in layers if not layer.preset])
    return {"names": sorted({layer.preset for layer in layers if layer.preset}), "settings": sorted(own)}


def with_own_presets(checkpoint: Mapping[str, Any], layers: Sequence[SettingsSource]) -> list[SettingsSource]:
    """A resumed run keeps its presets as they were when it started, even if they have been retuned since.

    A checkpoint that does not name its presets is taken to have the command's.
    """
    now = presets_of(layers)
    then = checkpoint.get("presets") or {"names": now["names"], "settings": checkpoint.get("chosen", ())}
    if not now["names"] or then["names"] != now["names"]:
        return list(layers)
    own = own_defaults({**checkpoint, "chosen": set(checkpoint.get("chosen", ())) - set(then["settings"])})
    kept = _with_alternatives(set(own))

    def trimmed(layer: SettingsSource) -> SettingsSource:
        values = {name: value for name, value in layer.values.items() if name not in kept}
        return dataclasses.replace(layer, values=values)

    restored = SettingsSource({name: own[name] for name in own.keys() & {*then["settings"]}}, "saved")
    return [restored, *(trimmed(layer) if layer.preset else layer for layer in layers)]


def own_defaults(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """A run's values of the settings that the command which started it did not choose.

    A checkpoint that does not say which those are gives all but the algorithm and the environment. A reference is
    never a default, whatever the checkpoint says.
    """
    plugged_in = [kind for kind, _ in references_in(checkpoint["settings"])]
    chosen = OPERATIONAL | {"algo", "env", *plugged_in, *checkpoint.get("chosen", ())}
    return {name: value for name, value in saved_layer(checkpoint).values.items() if name not in chosen}
