"""Hyperparameters as stable-baselines and RL Zoo spell them."""

from pathlib import Path

import numpy as np
import pytest

from tests.config.test_settings import ATARI, STATE, layers, values
from tfrl.config.catalog import SettingsSource
from tfrl.config.reading.files import Call, read_layers
from tfrl.config.resolve import merge, resolve
from tfrl.core.errors import InputError

CONTINUOUS = STATE | {"continuous"}
PPO = """
atari:
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  policy: 'CnnPolicy'
  n_envs: 6
  n_timesteps: !!float 2e6
  learning_rate: lin_2e-4
  clip_range: lin_0.15

Hopper-v5: &walking
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  policy: 'MlpPolicy'
  n_steps: 512
  ent_coef: 0.002
  policy_kwargs: "dict(
                    log_std_init=-2,
                    ortho_init=False,
                    activation_fn=nn.LeakyReLU,
                    net_arch=dict(pi=[48, 48], vf=[96])
                  )"

Walker2d-v5:
  <<: *walking
  n_steps: 256

Wrapped-v0:
  env_wrapper:
    - mine.Smoothing:
        widths: [1, 2]
"""


class NormalActionNoise:
    _mu, _sigma = np.zeros(2), np.full(2, 0.25)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ppo.yml").write_text(PPO)


def meant(algo, tags=CONTINUOUS, **keywords):
    base = [SettingsSource({"algo": algo}, "preset")]
    return resolve([*base, *read_layers(keywords, call=Call(base, None))], tags).values()


def test_a_zoo_file_gives_the_envs_entry_on_top_of_stable_baselines_defaults(caplog):
    found = values("--config", "ppo.yml", "--env", "Walker2d-v5", "--nepochs", 3, tags=CONTINUOUS)
    expected = {"nsteps_per_seg": 256, "ent_coeff": 0.002, "norm_obs": True, "norm_rew": False, "log_std_init": -2}
    expected |= {"activation": "leaky_relu", "hidden_sizes": [48, 48], "value_hidden_sizes": [96], "nepochs": 3}
    assert found.items() >= (expected | {"batch_size": 64, "envs_per_process": 1, "torso": "mlp"}).items()
    assert "ortho_init has no effect" in caplog.text

    found = values("--config", "ppo.yml", "--env", "PongNoFrameskip-v4", tags=ATARI)
    expected = {"num_envs": 6, "num_timesteps": 2_000_000, "lr": 2e-4, "cliprange": 0.15, "curiosity": "none"}
    assert found.items() >= (expected | {"lr_schedule": "linear", "cliprange_schedule": "linear"}).items()


def test_a_zoo_file_may_name_the_algorithm_and_the_env():
    entry = "train_freq: 200\n  gradient_steps: 50\n  target_update_interval: 10\n  policy_kwargs:\n    net_arch: [8]"
    Path("dqn.yml").write_text(f"CartPole-v1:\n  {entry}")
    expected = {"algo": "dqn", "env": "CartPole-v1", "replay_ratio": 0.25, "target_period": 50, "hidden_sizes": [8]}
    assert values("--config", "dqn.yml", tags=STATE).items() >= (expected | {"double_q": False, "n_step": 1}).items()
    assert values("--config", "dqn.yml", "--num_envs", 2, tags=STATE)["replay_ratio"] == 0.125
    assert values("--config", "dqn.yml", "--replay_ratio", 2, tags=STATE)["target_period"] == 400


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "entries for atari, Hopper-v5, .*choose one with env"),
        ("--env Hopper-v4", "no entry for the env Hopper-v4; did you mean Hopper-v5"),
        ("--env Wrapped-v0", "ppo.yml: instead of env_wrapper.*module:Id"),
        ("--env Hopper-v5 --algo dqn", "would be ignored"),
    ],
)
def test_what_a_zoo_file_cannot_give_is_named(flags, cause):
    with pytest.raises(InputError, match=cause):
        values("--config", "ppo.yml", *flags.split(), tags=CONTINUOUS)


@pytest.mark.parametrize(
    ("algo", "keywords", "expected"),
    [
        ("dqn", {"train_freq": 1}, {"nsteps_per_seg": 1, "replay_ratio": 1}),
        ("dqn", {"train_freq": (8, "step"), "n_envs": 4}, {"nsteps_per_seg": 8, "replay_ratio": 1 / 32}),
        ("dqn", {"gradient_steps": 2}, {"replay_ratio": 0.5}),
        ("dqn", {"train_freq": 4, "target_update_interval": 1000}, {"target_period": 250}),
        ("dqn", {"train_freq": 4, "replay_ratio": 2}, {"replay_ratio": 2}),
        ("dqn", {"train_freq": 4, "config": "bench-dqn-state"}, {"replay_ratio": 0.25}),
        ("sac", {"train_freq": 64}, {"replay_ratio": 1 / 64}),
        ("sac", {"train_freq": 64, "gradient_steps": -1, "n_envs": 2}, {"replay_ratio": 1}),
        ("sac", {"ent_coef": "auto", "target_entropy": "auto", "use_sde": False}, {"target_entropy": None}),
        (
            "sac",
            {"ent_coef": "auto_0.1", "target_update_interval": 2},
            {"initial_temperature": 0.1, "target_period": 2},
        ),
        ("ddpg", {"action_noise": NormalActionNoise()}, {"action_noise": "normal", "noise_std": 0.25}),
        ("ddpg", {"action_noise": None, "replay_buffer_class": None}, {"noise_std": 0}),
        ("ddpg", {"noise_type": "ornstein-uhlenbeck"}, {"action_noise": "ou"}),
        (
            "ddpg",
            {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": "dict(n_sampled_goal=2)"},
            {"her": True, "her_goals": 2},
        ),
        ("trpo", {"n_steps": 512, "n_envs": 2, "batch_size": 32}, {"timesteps_per_batch": 1024, "vf_batch_size": 32}),
        ("ppo", {"device": "cpu", "sde_sample_freq": -1, "verbose": True}, {"verbose": 1}),
        ("ppo", {"normalize": False, "norm_obs": True}, {"norm_obs": True, "norm_rew": False}),
        (
            "a2c",
            {"policy_kwargs": "dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-3))"},
            {"rms_epsilon": 1e-3},
        ),
    ],
)
def test_keywords_keep_their_meaning(algo, keywords, expected):
    assert meant(algo, **keywords).items() >= expected.items()


@pytest.mark.parametrize(
    ("algo", "keywords", "cause"),
    [
        ("sac", {"train_freq": (1, "episode")}, "train_freq cannot be .* instead"),
        ("sac", {"train_freq": 0}, "train_freq must be at least 1"),
        ("sac", {"gradient_steps": 2, "replay_ratio": 1}, "not both"),
        ("sac", {"use_sde": True}, "instead of use_sde"),
        ("sac", {"normalize": True}, "instead of normalize, give norm_obs"),
        ("apex", {"gradient_steps": 2}, "instead of gradient_steps=2, give replay_ratio"),
        ("trpo", {"learning_rate": "lin_1e-3"}, "no schedule"),
        ("ppo", {"policy_kwargs": {"features_extractor_class": NormalActionNoise}}, "instead of .*torso"),
    ],
)
def test_keywords_that_cannot_say_what_to_use(algo, keywords, cause):
    with pytest.raises(InputError, match=cause):
        meant(algo, **keywords)


@pytest.mark.parametrize(
    "text",
    [
        "dict(net_arch=open('touched', 'w'))",
        "__import__('pathlib').Path('touched').touch()",
        "dict(activation_fn=open('touched', 'w').name)",
        "dict(net_arch=[8] * 9**9**9)",
        "dict(**{'a': 1})",
        "{**a}",
        "{[]: 1}",
        "(" * 3000,
        "-" * 9000 + "1",
    ],
    ids=lambda text: text[:30],
)
def test_text_is_never_evaluated(text):
    with pytest.raises(InputError, match="never run as code"):
        meant("ppo", policy_kwargs=text)
    assert not Path("touched").exists()


def test_consent_cannot_hide_in_nested_keywords():
    Path("mine.yaml").write_text("policy_kwargs: dict(allow_pickle=True)\nseed: 1")
    assert merge(layers("--config", "mine.yaml")) == {"seed": 1}


def test_a_file_in_tfrls_own_names_keeps_their_meaning_under_trpo():
    Path("mine.yaml").write_text("batch_size: 32\ntarget_kl: 0.5")
    found = values("--config", "mine.yaml", "--algo", "trpo", tags=STATE)
    assert (found["vf_batch_size"], found["max_kl"]) == (128, 0.01)
