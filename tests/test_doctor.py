import pytest

from tfrl.cli import doctor, main
from tfrl.runtime.backend import tf


@pytest.mark.parametrize(
    ("device", "visible", "is_told"), [("nvidia0", "0", True), ("nvidia0", "", False), ("tty", "0", False)]
)
def test_it_tells_of_a_gpu_that_tensorflow_cannot_use(tmp_path, monkeypatch, capsys, device, visible, is_told):
    (tmp_path / device).touch()
    monkeypatch.setattr(doctor, "_DEVICE_FOLDER", tmp_path)
    monkeypatch.setattr(doctor, "_trial", lambda job: ("no GPU", dict.fromkeys(("training", "frames", "envs"), 1.0)))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert main(["doctor", "--env", "CartPole-v1"]) == 0
    assert ("install tfrl's `gpu` extra" in capsys.readouterr().out) == is_told
