"""Defaults come from files, depend only on the kind of run, and a preset means the same everywhere."""

import gymnasium
import pytest
import yaml

import tfrl
from tfrl import cli
from tfrl.config.catalog import SETTINGS
from tfrl.config.defaults import defaults_by_kind, presets
from tfrl.config.reading.files import read_layers
from tfrl.config.registry import ALGORITHMS
from tfrl.config.resolve import resolve
from tfrl.job.job import make_plan
from tfrl.world import SoloWorld


def resolved(source=None, **given):
    plan = make_plan(read_layers(given), SoloWorld(), source)
    return resolve(plan.layers, {*plan.config.env_tags, "images", "continuous"}).values()


def changed(before, after):
    return {name: after[name] for name in before.keys() & after.keys() if before[name] != after[name]}


def test_the_files_name_only_settings_and_kinds_of_run():
    kinds = {tag for algorithm in ALGORITHMS.values() for tag in algorithm.tags} | {"monte_carlo", "gsde"}
    kinds |= {"dmc", "atari", "gym", "mujoco", "arm", "custom", "instance", "pixels", "state", "images", "goals"}
    for name in defaults_by_kind():
        assert {tag for kind, _ in SETTINGS[name].other_defaults for tag in kind.replace("|", " ").split()} <= kinds


def test_the_main_job_is_its_file():
    assert resolved() == resolved(config="default")


@pytest.mark.parametrize(
    "given", [{"encoder": "nature"}, {"encoder": "patches"}, {"curiosity": "icm"}, {"foreground": "none"}], ids=str
)
@pytest.mark.parametrize("algo", ["ppo", "trpo", "a2c", "sac"])
def test_a_setting_changes_no_other(algo, given):
    assert changed(resolved(algo=algo), resolved(algo=algo, **given)).items() <= given.items()


@pytest.mark.parametrize("config", [[], ["default"]], ids=["defaults", "preset"])
def test_the_discount_follows_the_frame_skip_unless_it_is_given(config):
    assert resolved(config=config, frame_skip=2)["gamma"] == pytest.approx(0.95**0.25, abs=1e-4)
    assert resolved(config=config, frame_skip=2, gamma=0.9)["gamma"] == 0.9
    assert resolved(config=config, lstm_size=8)["aux_losses"] == []


def test_a_preset_means_the_same_on_a_wrapped_env_and_skips_no_frame_twice():
    def wrapped():
        return gymnasium.Wrapper(tfrl.make_env("dmc/walker-walk", image_size=16, frame_skip=4, img_source="none"))

    by_id, by_factory = resolved(config="robust", env="dmc/walker-walk"), resolved(wrapped, config="robust")
    untouched = {"env": "dmc/cartpole-swingup", "frame_skip": 1, "frame_stack": 1, "image_size": None}
    assert changed(by_id, by_factory).keys() <= {*untouched, "num_timesteps", "vf_coeff", "stagger", "renderer"}
    assert by_factory.items() >= {"frame_skip": 1, "gamma": 0.95, "whiten": True, "layernorm": True}.items()


@pytest.mark.parametrize(("given", "bonus"), [({"aug": True}, "db"), ({"cdb_share": True}, "cdb")])
def test_another_bonuss_setting_names_that_bonus(given, bonus):
    with pytest.raises(tfrl.InputError, match=f"curiosity {bonus}"):
        resolved(**given)


def test_presets_are_listed_and_printed(capsys):
    assert cli.main(["presets"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == list(presets())
    assert all(line.endswith(".") or "--" in line for line in lines)
    assert cli.main(["presets", "ppo-pendulum", "--lr", "0.1"]) == 0
    assert yaml.safe_load(capsys.readouterr().out).items() >= {"env": "Pendulum-v1", "lr": 0.1, "nepochs": 10}.items()


@pytest.mark.full
def test_every_preset_can_be_printed(capsys):
    for name in presets():
        assert cli.main(["presets", name]) == 0, name
        assert yaml.safe_load(capsys.readouterr().out)["num_timesteps"] > 0


def test_the_help_fits_two_screens_and_all_has_the_rest(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    assert cli.main(["run", "--help"]) == 0
    brief = capsys.readouterr().out
    assert len(brief.splitlines()) <= 60
    assert cli.main(["run", "--help", "all"]) == 0
    whole = capsys.readouterr().out
    assert {name for name in SETTINGS if f"--{name} " not in whole} == {"distractor_version"}
