"""Plug-ins from Python, in one process. tests/test_install.py has the examples on two ranks."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_table
from tests.jobs import ROOT
from tests.parts import first_batch
from tfrl import InputError, cli
from tfrl.backend import keras
from tfrl.config.plugins import load_reference
from tfrl.core.data import flat

EXAMPLES = ROOT / "examples"
SMALL = {"env": "CartPole-v1", "config": "debug"}


def example(name):
    return load_reference(f"{EXAMPLES}/{name}")


def narrow():
    return keras.Sequential([keras.layers.Dense(5, "relu")])


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_is_short_and_uses_only_public_names(file):
    source = file.read_text()
    assert len(source.splitlines()) < 60
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tfrl"):
            assert node.module == "tfrl.backend"
        if isinstance(node, ast.Import):
            assert not any(each.name.startswith("tfrl.") for each in node.names)
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr == "__init__"
            assert getattr(node.value, "id", "") != "tfrl" or node.attr in tfrl.__all__


def test_objects_train_together_and_load_only_with_consent(tmp_path):
    parts = {
        "algo": example("learner.py:Penalty"),
        "curiosity": example("bonus.py:Counts"),
        "aux_losses": [example("auxiliary_loss.py:Forward")],
        "torso": narrow,
    }
    agent = tfrl.Agent(**SMALL, **parts, cell_size=100, forward_width=7, logdir=tmp_path).learn(256)
    assert read_table(tmp_path / "progress.csv")[0].keys() >= {"penalty/kl", "counts/reward", "forward/loss"}
    shapes = [tuple(variable.shape) for variable in agent._model.policy.variables]
    assert {(4, 5), (7, 16)} <= set(shapes)

    with pytest.raises(InputError, match=r"give --allow .*learner\.py .*bonus\.py .*test_plugin_api "):
        tfrl.load(tmp_path)
    loaded = tfrl.load(tmp_path, torso=narrow, allow=["learner.py", "bonus.py", EXAMPLES / "auxiliary_loss.py"])
    assert (loaded._model.digest(), loaded.settings["cell_size"]) == (agent._model.digest(), 100)
    assert loaded.bonus(np.zeros((2, 4)), [0, 1], np.zeros((2, 4))).tolist() == [1, 1]


def test_the_example_learner_minimises_what_it_says():
    agent = tfrl.Agent(**SMALL, algo=f"{EXAMPLES}/learner.py:Penalty", kl_weight=3, ent_coeff=0.1)
    model, batch = first_batch(agent)
    segment, shift = batch.segment, np.linspace(-1, 1, batch.segment.size, dtype=np.float32)
    seen = model.reader.arrays(segment.observations[: segment.size])
    terms = model.learner.loss(
        seen, flat(segment.actions), flat(segment.log_probs) - shift, batch.advantages, batch.returns
    )
    errors = (segment.values[: segment.size, 0] - batch.returns[:, 0]) ** 2
    expected = 3 * (np.exp(shift) - 1 - shift) - np.exp(shift) * batch.advantages + 0.5 * errors - 0.1 * np.log(2)
    np.testing.assert_allclose(terms["loss"], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.full
def test_the_example_learner_learns():
    agent = tfrl.Agent(env="CartPole-v1", algo=example("learner.py:Penalty")).learn(30_000)
    assert tfrl.evaluate_policy(agent)[0] > 150


def test_plugins_can_extend_built_in_parts_and_keep_their_settings():
    from tfrl.rewards.icm import ICM

    class Halved(ICM):
        def reward(self, steps):
            return super().reward(steps) / 2

    class Tuned(tfrl.Settings):
        pass

    agent = tfrl.PPO(**SMALL, curiosity=Halved, icm_forward_weight=0.7)
    assert agent._model.bonus.settings.icm_forward_weight == 0.7
    with pytest.raises(InputError, match=r"is not a subclass of tfrl\.Bonus"):
        tfrl.PPO(**SMALL, curiosity=Tuned)
    with pytest.raises(InputError, match="called policy, as another part"):
        tfrl.PPO(**SMALL, curiosity=type("Policy", (Halved,), {}))
    with pytest.raises(InputError, match=r"use tfrl\.Agent"):
        tfrl.PPO(**SMALL, algo=example("learner.py:Penalty"))


def test_commands_that_read_an_agent_ask_for_its_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "_show_warnings", lambda: None)
    shutil.copy(EXAMPLES / "bonus.py", ".")
    tfrl.PPO(**SMALL, curiosity="bonus.py:Counts").save("agent.npz")
    Path("moved").mkdir()
    shutil.move("bonus.py", "moved")
    for words in ("evaluate", "record", "probe", "export", "evaluate --allow other.py"):
        name, *flags = words.split()
        assert cli.main([name, "agent.npz", *flags]) == 2
        assert "give --allow" in capsys.readouterr().err
    assert cli.main(["evaluate", "agent.npz", "--curiosity", "rnd"]) == 2
    for consent in ("--allow moved/bonus.py", "--curiosity moved/bonus.py:Counts --cell_size 2"):
        assert cli.main(["evaluate", "agent.npz", "--episodes=1", *consent.split()]) == 0
