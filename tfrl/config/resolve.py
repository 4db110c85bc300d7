"""From layers of settings to the complete, checked configuration of a run. It imports no plug-in."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from tfrl.config.catalog import ALTERNATIVES, SECTIONS, SETTINGS, SettingsSource, plugins_in
from tfrl.config.defaults import MAIN_JOB
from tfrl.config.fields import Section, holds, refuse_ignored
from tfrl.config.plugins import is_loaded, is_reference, loaded, references_in
from tfrl.config.registry import Algorithm, find_algorithm, tags_of
from tfrl.config.settings import atari
from tfrl.config.settings.algorithms import GAILSettings
from tfrl.config.settings.curiosity import CuriositySettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.run import RunSettings
from tfrl.config.wording import in_words
from tfrl.core.errors import InputError

AnySection = TypeVar("AnySection", bound=Section)

# The settings that decide which others apply.
_DECIDING = {"algo", "gail_learner", "curiosity", "env", "env_kind", "obs", "torso", "use_sde", "returns", "lstm_size"}
_DECIDING |= {"prioritized", "her", "exploration", "encoder", "aux_losses", "foreground", "expert_dataset"}
_SWITCHES = {"lstm_size": "recurrent", "prioritized": "priorities", "her": "her", "aux_losses": "auxiliary"}
_SWITCHES["expert_dataset"] = "demonstrations"
_LOSS_TAGS = {"consistency": "consistency", "teacher": "teacher"}
_LOSS_TAGS |= dict.fromkeys(("inverse", "foresight", "sparsity"), "auxiliary")
_FOR_LOSSES = {"privileged"}  # an environment's settings that only training reads
_FRAMES_OF_A_DISCOUNT = 8
_ABOUT_FILES = {"resource_files", "eval_resource_files", "color_video"}


@dataclass(frozen=True)
class Config:
    """Everything that a run reads: `config[PPOSettings].lr`."""

    tags: frozenset[str]
    env_tags: frozenset[str]  # those of the tags that the environment decides
    sections: Mapping[type[Section], Section]
    unread: Mapping[str, Any] = field(default_factory=dict)  # the saved settings of plug-ins that are not loaded

    @property
    def algorithm(self) -> Algorithm:
        """The one that trains the policy."""
        return find_algorithm(self[GAILSettings].gail_learner if "gail" in self.tags else self[RunSettings].algo)

    def __getitem__(self, section: type[AnySection]) -> AnySection:
        return cast(AnySection, self.sections[section])

    def values(self) -> dict[str, Any]:
        """Every setting that applies, except `logdir` and `accept_changes`, as plain values. They repeat the run."""
        values = {
            name: getattr(settings, name)
            for section, settings in self.sections.items()
            for name in section.applicable(self.tags)
        }
        values |= self.unread
        del values["logdir"], values["accept_changes"]
        for first, second in ALTERNATIVES:
            if values.get(second) is not None:
                values.pop(first, None)
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def replace(self, **changes: Any) -> Self:
        run = self[RunSettings]
        values = self.values() | {"logdir": run.logdir, "accept_changes": run.accept_changes} | changes
        return self.build(values, self.tags, self.env_tags)

    @classmethod
    def build(cls, values: Mapping[str, Any], tags: Set[str], env_tags: Set[str]) -> Self:
        """Fills every section that applies, from `values` and from defaults."""
        values = dict(values)
        sections: dict[type[Section], Section] = {}
        for section in _sections(values, tags):
            for name in section.applicable(tags):
                declared = section.declared()[name]
                values.setdefault(name, declared.default_for(tags))
                if declared.follows and values[name] is None:
                    leader, fallback = declared.follows
                    leads = any(leader in earlier.applicable(tags) for earlier in sections)
                    values[name] = values[leader] if leads else fallback
            if holds(section.only, tags):
                sections[section] = section.build(values, tags)
        unread = {}
        if not all(is_loaded(reference) for _, reference in references_in(values)):
            read = {*SETTINGS, *(name for section in sections for name in section.declared())}
            unread = {name: value for name, value in values.items() if name not in read}
        return cls(frozenset(tags), frozenset(env_tags), sections, unread)


def merge(layers: Sequence[SettingsSource]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for layer in layers:
        for pair in ALTERNATIVES:
            if any(layer.values.get(name) is not None for name in pair):
                values = {name: value for name, value in values.items() if name not in pair}
        if layer.values.get("img_source") not in (None, "images", "video"):  # the others show no files
            values = {name: value for name, value in values.items() if name not in _ABOUT_FILES}
        if layer.values.get("img_source") == "none" and values.get("keep_floor") is False:  # nothing could replace it
            del values["keep_floor"]
        values |= layer.values
    return values


def resolve(layers: Sequence[SettingsSource], env_tags: Set[str], undecided: Set[str] = frozenset()) -> Config:
    """The configuration that the layers give on an environment with these tags.

    Settings that need one of the `undecided` tags are neither used nor refused.
    """
    values = merge(layers)
    if is_reference(values.get("torso")):
        for encoder in (layer.values.get("encoder", "nature") for layer in layers if layer.kind == "explicit"):
            if encoder != "nature":
                raise InputError(f"encoder {encoder} would be ignored, since your own torso reads whole images")
        values["encoder"] = "nature"  # for the images that a bonus reads
    values |= _fitted_defaults(layers, values, env_tags)
    tags = _add_method_tags(values, env_tags)
    possible = _add_method_tags(values, env_tags | undecided)
    sections = _sections(values, possible)
    ignored = [name for name in _names_that_must_apply(layers) if not _applies(name, possible, sections)]
    refuse_ignored(ignored, sections, tags)
    if {"atari", "db"} <= tags:
        env = EnvSettings.build(values, tags)
        weights = atari.loss_weights(
            env.env, sticky=env.stickyAtari, pixel_noise=env.pixelNoise, box_noise=env.randomBoxNoise
        )
        own = merge([layer for layer in layers if layer.kind != "preset"])
        values |= {name: own.get(name, weight) for name, weight in weights.items()}
    return Config.build(values, tags, env_tags)


def resolve_env(layers: Sequence[SettingsSource], env_tags: Set[str]) -> EnvSettings:
    """Only the environment's settings, for playing or drawing it without training."""
    given = [name for name in _names_that_must_apply(layers) if name in EnvSettings.declared().keys() - _FOR_LOSSES]
    refuse_ignored(given, [EnvSettings], env_tags)
    return EnvSettings.build(merge(layers), env_tags)


def _applies(name: str, tags: Set[str], sections: Sequence[type[Section]] = SECTIONS) -> bool:
    return any(name in section.applicable(tags) for section in sections)


def _sections(values: Mapping[str, Any], tags: Set[str]) -> list[type[Section]]:
    """The built-in sections and the plug-ins'. A learner's come before the bonuses', some of which follow them."""
    sections = list(SECTIONS)
    for kind, reference, section in plugins_in(values):
        if not _applies(kind, tags):
            continue
        if not holds(section.only, tags):
            raise InputError(f"{reference} has settings that apply only to runs with {in_words(section.only)}")
        if section not in sections:
            sections.insert(sections.index(CuriositySettings) if kind == "algo" else len(sections), section)
    return sections


def _fitted_defaults(layers: Sequence[SettingsSource], values: Mapping[str, Any], env_tags: Set[str]) -> dict[str, Any]:
    """Two defaults that would be wrong beside other settings. The main job's file states both rules."""
    given, tags = merge([layer for layer in layers if layer.preset != MAIN_JOB]), _add_method_tags(values, env_tags)
    fitted: dict[str, Any] = {}

    def chosen(name: str) -> Any:
        return values.get(name, SETTINGS[name].default_for(tags))

    is_for_frames = {"dmc", "pixels"} <= tags or "gamma" in values
    if is_for_frames and "frame_skip" in given and "gamma" not in given:
        fitted["gamma"] = round(chosen("gamma") ** (given["frame_skip"] / _FRAMES_OF_A_DISCOUNT), 4)
    if "aux_losses" not in given and chosen("aux_losses"):
        has_maps = "images" in tags and "cdb_share" not in tags and not is_reference(chosen("torso"))
        has_maps &= not any(layer.kind == "torso" for layer in layers)
        losses = () if "recurrent" in tags else chosen("aux_losses")
        fitted["aux_losses"] = tuple(name for name in losses if has_maps or name != "sparsity")
    return fitted


def _bonus_tags(name: str) -> set[str]:
    """A plug-in that extends a built-in bonus takes its settings too."""
    if not is_reference(name):
        return {name}
    bases = [base for base in getattr(loaded(name), "__mro__", ()) if base.__module__.startswith("tfrl.")]
    return {getattr(base, "name", "") for base in bases[:1]} & set(SETTINGS["curiosity"].choices)


def _add_method_tags(values: Mapping[str, Any], env_tags: Set[str]) -> set[str]:
    tags = set(env_tags)

    def chosen(name: str) -> Any:
        return values.get(name, SETTINGS[name].default_for(tags))

    tags |= tags_of(chosen("algo"))
    if "gail" in tags:
        tags |= tags_of(chosen("gail_learner"))
    if "rollout" in tags:
        tags.add("monte_carlo" if "a2c" in tags and chosen("returns") == "monte_carlo" else "bootstrapped")
    if _applies("exploration", tags):
        tags.add(chosen("exploration"))
    if "dbac" in tags and chosen("curiosity") == "db":
        tags.add("information_gain")  # the learner's own bottleneck gives it
    elif chosen("curiosity") != "none":
        tags |= {"curious", *_bonus_tags(chosen("curiosity"))}
    if {"cdb", "images", "rollout"} <= tags and chosen("cdb_share"):
        tags.add("cdb_share")
    if "images" in tags and chosen("encoder") != "nature":
        tags.add("patches")
    if "images" in tags and chosen("foreground") != "none":
        tags.add("foreground")
    for switch, tag in _SWITCHES.items():
        if _applies(switch, tags) and chosen(switch):
            tags.add(tag)
    if "auxiliary" in tags:
        tags |= {_LOSS_TAGS.get(name, "own_loss") for name in chosen("aux_losses")}
    if {"continuous", "policy_gradient"} <= tags:
        tags.add("gsde" if chosen("use_sde") else "gaussian")
    return tags


def _names_that_must_apply(layers: Sequence[SettingsSource]) -> list[str]:
    """The settings that it is an error to ignore.

    A preset or a saved agent may name settings that do not apply, and so may a file once a later layer has changed the
    kind of run: `--config db-reference --algo trpo` drops PPO's settings.
    """
    names: list[str] = []
    for position, layer in enumerate(layers):
        before, after = merge(layers[: position + 1]), merge(layers[position + 1 :])
        redirected = any(after[name] != before.get(name) for name in _DECIDING & after.keys())
        if layer.kind == "explicit" or (layer.kind == "file" and not redirected):
            names += layer.values
    return names
