import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tfrl.config.catalog import SECTIONS, SETTINGS
from tfrl.config.reading import files
from tfrl.config.reading.flags import Parser, layers_from
from tfrl.config.resolve import merge, resolve, resolve_env
from tfrl.config.settings.atari import loss_weights
from tfrl.core.errors import InputError

DMC_PIXELS = {"dmc", "pixels", "images", "continuous"}
ATARI = {"atari", "pixels", "images"}
STATE = {"gym", "state"}


def layers(*words):
    parser = Parser("test", "")
    parser.add_settings(SECTIONS)
    return layers_from(parser.read([str(word) for word in words]))


def values(*words, tags=DMC_PIXELS):
    return resolve(layers(*words), tags).values()


def test_an_environment_that_only_plays_takes_the_flags_of_its_training():
    given = layers("--aux_losses", "teacher", "--privileged", "states", "--image_size", 32)
    played = resolve_env(given, DMC_PIXELS)
    assert (played.privileged, played.image_size) == ((), 32)


def test_sections_share_a_name_only_by_inheriting_one_declaration():
    for section in SECTIONS:
        assert all(declared == SETTINGS[name] for name, declared in section.declared().items()), section


def test_an_empty_word_clears_a_list_of_names_but_not_one_of_files():
    assert values()["aux_losses"] == ["inverse", "sparsity"]
    assert values("--aux_losses", "")["aux_losses"] == []
    assert "privileged" not in values("--config", "robust-privileged", "--aux_losses", "")
    assert all(SETTINGS[name].parse([""]) == () for name in ("eval_scenes", "privileged", "augmentations", "log_info"))
    assert SETTINGS["resource_files"].parse([""]) == ("",)


def test_defaults_suit_the_algorithm_and_the_observations():
    assert values().items() >= {"curiosity": "rdb", "img_source": "video", "frame_skip": 8, "gamma": 0.95}.items()
    for flags in (["--env", "dmc/cartpole-swingup"], ["--env", "dmc/cheetah-run"], ["--algo", "trpo"]):
        assert values(*flags)["curiosity"] == "rdb"
    assert values("--config", "db-reference")["curiosity"] == "db"
    assert values("--algo", "trpo").items() >= {"lam": 0.6, "max_kl": 0.025, "shared_torso": True}.items()
    assert values(tags=STATE).items() >= {"curiosity": "none", "gamma": 0.99, "activation": "tanh"}.items()
    assert not {"lr", "loss_kl_weight", "img_source", "log_std_init"} & values("--algo=trpo", tags=STATE).keys()


def test_control_suite_pixels_get_the_robust_recipe_unless_it_cannot_apply():
    def recipe(*flags):
        found = values(*flags, tags={*DMC_PIXELS, "images"})
        return found["aux_losses"], found["weight_decay"] > 0

    assert recipe() == (["inverse", "sparsity"], True)
    assert recipe("--lstm_size", 8) == ([], True)
    assert recipe("--curiosity=cdb", "--cdb_share") == (["inverse"], True)


def test_flags_beat_every_config_and_later_configs_beat_earlier_ones(tmp_path):
    (tmp_path / "mine.yaml").write_text("lr: 0.5\ngamma: 0.5\n")
    found = values("--gamma", 0.25, "--config", "db-reference", "--config", tmp_path / "mine.yaml")
    assert (found["gamma"], found["lr"], found["cliprange"]) == (0.25, 0.5, 0.1)
    assert values("--config", tmp_path / "mine.yaml", "db-reference")["lr"] == 1e-4


def test_a_later_way_of_counting_envs_replaces_an_earlier_one():
    found = values("--config", "db-reference", "--num_envs", 4)
    assert (found["num_envs"], found["envs_per_process"]) == (4, None)


def test_the_reference_preset_and_the_reference_scripts_flags():
    found = values("--config", "db-reference")
    expected = {
        "envs_per_process": 128,
        "nsteps_per_seg": 128,
        "nepochs": 3,
        "curiosity_epochs": 3,
        "curiosity_lr": 1e-4,
    }
    expected |= {"loss_nce_weight": 0.01, "ext_coeff": 0, "use_news": False, "num_timesteps": 10**8, "frame_stack": 4}
    assert found.items() >= expected.items()
    flags = (
        "--env BreakoutNoFrameskip-v4 --env_kind atari --max-episode-steps 4500 --noop_max 30 --stickyAtari "
        "--pixelNoise --lambda 0.9 --norm_adv 1 --norm_rew 0 --use_news 0 --layernorm 0 --dyn_from_pixels 0 --aug "
        "--save_period --nsegs_per_env 2 --nlumps 2 --momentum_tau 1e-3 --exp_name x --comments y --ent_coeff -1e-3"
    )
    expected = {"lam": 0.9, "norm_adv": True, "norm_rew": False, "aug": True, "ent_coeff": -0.001}
    assert values(*flags.split(), tags=ATARI).items() >= expected.items()


@pytest.mark.parametrize(
    ("game", "noise", "expected"),
    [
        ("Alien", "", (0.001, 0.1)),
        ("Pong", "", (0.1, 0.01)),
        ("Pong", "box_noise", (0.001, 0.01)),
        ("Zaxxon", "box_noise", (0.1, 0.01)),
        ("Kangaroo", "", (0.1, 0.1)),
        ("Kangaroo", "sticky", (0.001, 0.01)),
        ("MsPacman", "sticky", (0.1, 0.1)),
        ("MsPacman", "pixel_noise", (0.001, 0.01)),
        ("Seaquest", "pixel_noise", (0.1, 0.1)),
        ("Seaquest", "box_noise", (0.001, 0.01)),
    ],
)
def test_atari_weights(game, noise, expected):
    noises = {name: name == noise for name in ("sticky", "pixel_noise", "box_noise")}
    for env_id in (f"{game}NoFrameskip-v4", f"ALE/{game}-v5", f"ale_py:ALE/{game}-v5"):
        assert tuple(loss_weights(env_id, **noises).values()) == expected


def test_a_games_weights_beat_presets_but_not_flags():
    found = values("--config=db-reference", "--env=AlienNoFrameskip-v4", "--loss_nce_weight=0.5", tags=ATARI)
    assert (found["loss_kl_weight"], found["loss_nce_weight"]) == (0.001, 0.5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--num_timestep 5", "unknown setting --num_timestep; did you mean --num_timesteps"),
        (
            "--algo trpo --ent_coeff 0.1",
            "ent_coeff would be ignored: .* runs with PPO, option PPO, A2C or A3C, .* has TRPO$",
        ),
        ("--max_kl 0.1", "max_kl would be ignored"),
        ("--curiosity none --loss_kl_weight 1", "loss_kl_weight would be ignored"),
        ("--sde_sample_freq 3", "sde_sample_freq would be ignored"),
        ("--algo trop", "did you mean trpo"),
        ("--gamma 1.5", "gamma must be at most 1"),
        ("--lr 0", "lr must be above 0"),
        ("--lr nan", "lr must be a finite number"),
        ("--nepochs 2.5", "nepochs must be a whole number"),
        ("--norm_adv maybe", "norm_adv must be true or false"),
        ("--num_envs 4 --envs_per_process 2", "not both"),
        ("--dyn_from_pixels 1", "never implemented"),
        ("--config db-referense", "did you mean db-reference"),
        ("--seed", "expected one argument"),
        ("cartpole", "unexpected argument 'cartpole'"),
    ],
)
def test_bad_flags_name_their_cause(flags, cause):
    with pytest.raises(InputError, match=cause):
        values(*flags.split())


def test_a_file_may_keep_settings_only_if_a_later_layer_made_them_idle(tmp_path):
    path = tmp_path / "run.yaml"
    path.write_text(files.dump(values()))
    assert values("--config", path, "--algo", "trpo")["max_kl"] == 0.025
    path.write_text("algo: trpo\nlr: 0.1\n")
    with pytest.raises(InputError, match="lr would be ignored"):
        values("--config", path, "--seed", 3)


@pytest.mark.parametrize("preset", files.presets())
def test_a_runs_settings_repeat_it(tmp_path, preset):
    env = merge(layers("--config", preset)).get("env", "dmc/")
    tags = DMC_PIXELS if env.startswith("dmc/") else ATARI if "NoFrameskip" in env else STATE | {"continuous"}
    first = values("--config", preset, tags=tags)
    (tmp_path / "config.yaml").write_text(files.dump(first))
    assert values("--config", tmp_path, tags=tags) == first
    if preset != "debug":  # which suits every kind of run
        assert merge([each for each in layers("--config", preset) if each.preset != "default"]).keys() <= first.keys()


@given(st.text())
def test_any_text_survives_config_yaml(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("text") / "config.yaml"
    path.write_bytes(files.dump({"comments": text, "resource_files": [text]}).encode())
    assert merge(layers("--config", path)) == {"comments": text, "resource_files": (text,)}


WANTED = {"lr": 1e-4, "num_timesteps": 10**6, "norm_adv": True, "lam": 0.9, "hidden_sizes": (64, 32), "exp_name": "é"}
PLAIN = "lr: 1e-4\nnum_timesteps: 1e6\nnorm_adv: yes\nlambda: .9\nhidden_sizes: [64, 32]\nexp_name: é\n"
JSON = """{
\t"lr": 1e-4, "num_timesteps": 1e6, "norm_adv": true, "lambda": 0.9,
\t"hidden_sizes": [64, 32], "exp_name": "é"
}"""


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"\ufeff{PLAIN}".encode("utf-16-be"),
        PLAIN.replace(" [64, 32]", "\n\t- 64\n\t-\t32").encode(),
        PLAIN.replace(": ", ":\t").replace("\n", "\t\n").encode(),
        PLAIN.replace(": ", ":\u00a0").encode(),
        ("---\n# mine\n" + PLAIN.replace("1e6", "1_000_000  # steps").replace("yes", "True")).encode(),
        PLAIN.replace("1e6", "'1000000'").replace("[64, 32]", "64, 32").replace("num_time", "num-time").encode(),
        JSON.encode("utf-8-sig"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "my settings.txt").write_bytes(content)
    assert merge(layers("--config", tmp_path / "my settings.txt")) == WANTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("lr: 1\nseed: 2\nlr: 3", "lr is given twice"),
        ('{"lr": 1, "lr": 2}', "lr is given twice"),
        ("lam: 1\nlambda: 0", "lambda is given twice"),
        ("lr: fast", "lr must be a finite number"),
        ("lr: 0,001", "lr must be a finite number"),
        ("seed: true", "seed must be a whole number"),
        ("seed:", "seed must be a whole number"),
        ("seed: [1, 2]", "seed must be a whole number"),
        ("num_envs: 0", "num_envs must be at least 1"),
        ("learning_rat: 1", "unknown setting learning_rat"),
        ("ppo:\n  lr: 1", "line 1: ppo holds nested settings"),
        ("resource_files: *.mp4", "line 1: .*put quotes"),
        ("", "no settings"),
        ("lr = 1", "name: value"),
        ("\x00\x01", "not a text file"),
        ("config: bad.yaml", "includes itself"),
    ],
)
def test_bad_files_name_themselves_and_the_key(tmp_path, content, cause):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(InputError, match=f"{re.escape(str(tmp_path))}.*{cause}"):
        layers("--config", tmp_path / "bad.yaml")


def test_config_yaml_is_ordinary_yaml():
    assert yaml.safe_load(files.dump(values("--lr", "1e-5"))).items() >= {"lr": 1e-5, "lambda": 0.8}.items()
