"""Starting a run from another's weights."""

import functools
import shutil

import numpy as np
import pytest

import tfrl
from tests import jobs
from tests.matrices import tiered
from tests.parts import small
from tests.toys import Matching
from tfrl.cli import main
from tfrl.rundir.archive import read_archive, write_archive
from tfrl.rundir.summary import read_summary

BOX = functools.partial(Matching, actions="box")
IMAGES, IMAGES_BOX = (functools.partial(Matching, "image", actions) for actions in ("discrete", "box"))
SEEN = np.float32([[100, 0.3], [101, -1]])


@pytest.fixture(scope="module")
def donors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("donors")
    small("PPO", Matching, curiosity="rnd").learn(128).save(folder / "state.npz")
    small("PPO", IMAGES).learn(128).save(folder / "images.npz")
    return {name: folder / f"{name}.npz" for name in ("state", "images")}


def test_on_the_same_task_it_acts_as_the_donor_with_a_new_optimiser(donors):
    agent, donor = (
        small("PPO", Matching, curiosity="rnd", seed=1, init_from=donors["state"]),
        tfrl.load(donors["state"]),
    )
    np.testing.assert_array_equal(agent.action_probability(SEEN), donor.action_probability(SEEN))
    np.testing.assert_array_equal(agent.value(SEEN), donor.value(SEEN))
    np.testing.assert_array_equal(agent.bonus(SEEN, [2, 3], SEEN), donor.bonus(SEEN, [2, 3], SEEN))
    assert agent.inherited.endswith("critic/value, rnd, the observations' statistics; new: nothing")
    assert (agent.num_timesteps, agent.get_parameters()["rnd"]["adam"]["steps"]) == (0, 0)


def test_other_actions_get_a_new_head_and_other_widths_the_layers_before_them(donors):
    agent = small("PPO", IMAGES_BOX, init_from=donors["images"], curiosity="none")
    assert agent.inherited.endswith("new: actor/head")
    statistics = tfrl.load(donors["images"]).get_parameters()["reader"]
    np.testing.assert_equal(agent.learn(1).get_parameters()["reader"], statistics)
    agent = small("PPO", IMAGES, init_from=donors["images"], hidden_sizes=[16, 16])
    assert "actor/torso (its first 10 of 12 arrays)" in agent.inherited
    assert agent.inherited.endswith("db, the observations' statistics; new: actor/head, critic/value")


@pytest.mark.parametrize("kind", tiered(["PPO", "DQN", "SAC", "TRPO", "ACKTR", "R2D2", "A3C"], ["DQN"], ["PPO"]))
def test_a_frozen_encoder_keeps_its_features_while_the_rest_learns(kind, donors, tmp_path):
    env, donor, settings = (IMAGES_BOX, "images", {"norm_obs": True}) if kind == "SAC" else (Matching, "state", {})
    agent = small(kind, env, init_from=donors[donor], freeze_encoder=True, seed=1, **settings)
    seen = np.stack([env().reset(seed=seed)[0] for seed in range(3)])
    features, values = agent.features(seen), agent.value(seen)
    if kind == "DQN":
        np.testing.assert_equal(agent.get_parameters()["dqn"]["targets"], agent.get_parameters()["policy"])
    np.testing.assert_array_equal(agent.learn(384).features(seen), features)
    assert not np.allclose(agent.value(seen), values)
    agent.save(tmp_path / "agent.npz")
    assert tfrl.load(tmp_path / "agent.npz")._model.digest() == agent._model.digest()


@pytest.mark.parametrize(
    ("env", "settings", "complaint"),
    [
        (Matching, {"init_from": "", "freeze_encoder": True}, "freeze_encoder needs init_from"),
        (Matching, {"init_from": "nowhere"}, "init_from: there is no saved agent"),
        (Matching, {"norm_obs": False}, "give norm_obs true"),
        (Matching, {"hidden_sizes": [16, 16], "freeze_encoder": True}, "needs all of the encoder"),
        ("CartPole-v1", {}, "no weights of .* fit"),
    ],
)
def test_what_cannot_work_is_refused(env, settings, complaint, donors):
    with pytest.raises(tfrl.InputError, match=complaint):
        small("PPO", env, **{"init_from": donors["state"]} | settings)


def command(donor, logdir, steps):
    flags = ["--config", "debug", "--env", "tests.toys:MatchingBox-v0", "--lr_schedule", "constant"]
    return [*flags, "--init_from", str(donor), "--logdir", str(logdir), "--num_timesteps", str(steps)]


def test_it_imports_nothing_and_resumes_exactly_after_the_donor_is_gone(donors, tmp_path, capsys):
    saved, trap = read_archive(donors["state"]), tmp_path / "trap.py"
    trap.write_text("raise SystemExit('imported')")
    saved["settings"] |= dict.fromkeys(("env", "torso", "curiosity", "algo"), f"{trap}:Thing")
    write_archive(donor := tmp_path / "donor.npz", saved | {"torso": {"recipe": "broken"}})
    assert main(["run", *command(donor, tmp_path / "straight", 256)]) == 0
    assert "actor/torso, critic/torso, the observations' statistics; new: actor/head" in capsys.readouterr().out
    assert main(["run", *command(donor, tmp_path / "broken", 128)]) == 0
    donor.unlink()
    assert main(["run", *command(donor, tmp_path / "broken", 256)]) == 0
    first, second = (read_summary(tmp_path / name)["weights_sha256"] for name in ("straight", "broken"))
    assert first == second


@pytest.mark.full
def test_two_ranks_keep_a_frozen_encoder_through_a_resume(donors, tmp_path):
    donor = shutil.copy(donors["state"], tmp_path)
    jobs.train(*command(donor, tmp_path / "run", 128), "--freeze_encoder", ranks=2)
    (tmp_path / "state.npz").unlink()
    jobs.train(*command(donor, tmp_path / "run", 256), "--freeze_encoder", ranks=2)
    np.testing.assert_array_equal(*(tfrl.load(each).features(SEEN) for each in (tmp_path / "run", donors["state"])))
