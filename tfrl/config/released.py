"""What lets a run outlive the defaults that it started with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrl.config.catalog import ALTERNATIVES, SETTINGS, SettingsSource
from tfrl.config.consent import runs_holding
from tfrl.config.plugins import references_in
from tfrl.config.resolve import merge

BEFORE_THEY_EXISTED: dict[str, Any] = {
    "center_values": False,
    "distractor_version": 1,
    "encoder": "nature",
    "epsilon_hold": 1,
    "image_layout": "channels_last",
    "scale_actions": False,
    "stagger": False,
}
"""For each setting that a released run may lack, the value that describes that run, where the default does not."""

_NOT_INHERITED = ("threads", "eager", "env_workers", "precision", "logdir", "allow_pickle", "track")

OPERATIONAL = frozenset({*_NOT_INHERITED, "verbose", "stall_timeout", "save_minutes", "save_replay", "log_info"})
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
    names = set(merge([layer for layer in layers if layer.kind != "saved"]))
    return frozenset(names.union(*(pair for pair in ALTERNATIVES if names.intersection(pair))))


def own_defaults(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """A run's values of the settings that the command which started it did not choose.

    A checkpoint that does not say which those are gives all but the algorithm and the environment. A reference is
    never a default, whatever the checkpoint says.
    """
    plugged_in = [kind for kind, _ in references_in(checkpoint["settings"])]
    chosen = OPERATIONAL | {"algo", "env", *plugged_in, *checkpoint.get("chosen", ())}
    return {name: value for name, value in saved_layer(checkpoint).values.items() if name not in chosen}
