"""Exported policies, in ONNX Runtime and LiteRT themselves."""

import functools
import sys

import numpy as np
import pytest

import tfrl
from tests.matrices import tiered
from tests.parts import small
from tests.toys import Levers, Matching, Pushing
from tfrl.cli import main
from tfrl.runtime.backend import keras, tf

BOX = functools.partial(Matching, actions="box")
PICTURES = functools.partial(Matching, "image", "box")
AGENTS = {
    "state": ("PPO", BOX, {}),
    "nature": ("PPO", Pushing, {"whiten": True}),
    "patches": ("PPO", Pushing, {"encoder": "patches", "encoder_size": 16, "whiten": True, "layernorm": True}),
    "lstm": ("PPO", BOX, {"lstm_size": 4}),
    "dict": ("PPO", functools.partial(Matching, "dict", "multi_discrete"), {}),
    "categories": ("PPO", functools.partial(Matching, "discrete", "box"), {}),
    "switches": ("PPO", functools.partial(Matching, "image", "multi_binary"), {}),
    "options": ("OptionPPO", Levers, {}),
    "dqn": ("DQN", BOX, {}),
    "r2d2": ("R2D2", Matching, {}),
    "sac": ("SAC", PICTURES, {}),
    "dbac": ("DBAC", PICTURES, {}),
    "dbac_discrete": ("DBAC", Matching, {}),
    "ddpg": ("DDPG", BOX, {"action_noise": "ou"}),
    "doubles": ("PPO", "InvertedPendulum-v5", {"use_sde": True, "squash_output": True, "activation": "gelu"}),
    "suite": ("PPO", "dmc/cartpole-swingup", {"curiosity": "none", "img_source": "noise"}),
    "cdb_share": ("PPO", Pushing, {"curiosity": "cdb", "cdb_share": True}),
}


def in_onnx_runtime(path):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    names = [each.name for each in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))


def in_litert(path):
    return pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(path)).get_signature_runner()


RUNTIMES = {"onnx": in_onnx_runtime, "tflite": in_litert}


@functools.cache
def trained(name):
    """With weights that are large enough for the actions to depend plainly on the observations."""
    kind, env, settings = AGENTS[name]
    agent, random = small(kind, env, **settings).learn(128), np.random.default_rng(0)
    for weight in agent.policy.weights:
        weight.assign_add(random.normal(0, 0.7 / np.sqrt(np.prod(weight.shape[:-1]) + 9), weight.shape).astype("f4"))
    for gate in agent._model.bonus.foreground.inputs if name == "cdb_share" else ():
        gate.openness[:] = random.random(gate.openness.shape) / 8
    return agent


@pytest.mark.parametrize("format", RUNTIMES)
@pytest.mark.parametrize("name", tiered(list(AGENTS), ["state"], ["nature", "patches", "lstm"]))
def test_the_runtime_acts_as_predict_does(name, format, tmp_path, capfd):
    pytest.importorskip("tf2onnx")
    agent, path = trained(name), tmp_path / f"policy.{format}"
    capfd.readouterr()
    agent.export(path)
    assert capfd.readouterr() == ("", "")
    run, space, taken = RUNTIMES[format](path), agent.observation_space, []
    space.seed(0)
    for count in (1, 16):
        carry, own = None, {"carry": agent._model.policy.first_carry(count)} if agent._model.policy.remembers else {}
        for _ in range(3):
            seen = tf.nest.map_structure(lambda *rows: np.stack(rows), *(space.sample() for _ in range(count)))
            seen = seen + np.float32([100.5, 0]) if space.shape == (2,) else seen
            named = {f"observation_{key}": seen[key] for key in seen} if name == "dict" else {"observation": seen}
            (actions, carry), found = agent.predict(seen, carry, deterministic=True), run(**named, **own)
            assert (found["action"].dtype, found["action"].shape) == (actions.dtype, actions.shape)
            np.testing.assert_allclose(found["action"], actions, atol=2e-4)
            if own:
                own = {"carry": found["next_carry"]}
                np.testing.assert_allclose(own["carry"], carry, atol=1e-4)
            taken += list(carry if name == "r2d2" else actions)  # whose carry ends with the action
    assert len(np.unique(taken, axis=0)) > 1


def test_the_command_names_its_file_by_the_format(tmp_path, monkeypatch, capsys):
    pytest.importorskip("tf2onnx")
    monkeypatch.chdir(tmp_path)
    trained("state").save("agent.npz")
    assert main(["export", "agent.npz", "--format", "onnx"]) == 0
    seen = np.float32([[100, 0.3]])
    found = in_onnx_runtime("policy.onnx")(observation=seen)["action"]
    np.testing.assert_allclose(found, trained("state").predict(seen, deterministic=True)[0], atol=1e-5)
    assert main(["export", "agent.npz", "--format", "onnx"]) == 2
    assert main(["export", "agent.npz", "--format", "tflite", "-o", "other.onnx"]) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "already exists" in first
    assert "the format is tflite" in second


def test_a_missing_extra_gets_the_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "policy.onnx")]) == 2
    assert capsys.readouterr().err == "tfrl: error: the format onnx needs tf2onnx: pip install 'tfrl[onnx]'\n"


@pytest.mark.full
@pytest.mark.parametrize("format", RUNTIMES)
def test_an_operation_that_the_format_lacks_is_named(format, tmp_path):
    pytest.importorskip("tf2onnx")
    agent = small("PPO", Matching, policy_kwargs={"torso": lambda: keras.layers.Lambda(tf.math.digamma, (2,))})
    with pytest.raises(tfrl.InputError, match="Digamma"):
        agent.export(tmp_path / "policy", format)
    assert not list(tmp_path.iterdir())
