import json

import numpy as np
import pytest

from tests import jobs
from tfrl.runtime import backend
from tfrl.runtime.graphs import Compiled

pytestmark = pytest.mark.xla

SCRIPT = """
import sys, tfrl
from tfrl.backend import keras
from tests.toys import Matching
assert "scipy.signal._signaltools" not in sys.modules and "matplotlib.figure" not in sys.modules
for encoder in ("nature", "patches"):
    agent = tfrl.PPO(env=lambda: Matching("image", "box"), config="debug", curiosity="none", encoder=encoder).learn(128)
    assert {variable.dtype for variable in agent._model.policy.variables} == {"float32"}
assert (keras.config.floatx(), keras.config.image_data_format()) == ("float64", "channels_first")
assert sys.modules["keras.src.utils.audio_dataset_utils"].signal.resample([1.0, 1.0], 4).tolist() == [1] * 4
import matplotlib.pyplot, scipy.signal
assert scipy.signal.__file__ and matplotlib.pyplot.__file__
"""


@pytest.mark.slow
def test_tfrl_trains_whatever_the_users_keras_settings_and_what_it_defers_still_works(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"floatx": "float64", "image_data_format": "channels_first"}))
    result = jobs.python("-c", SCRIPT, env={"KERAS_HOME": str(tmp_path), "KERAS_BACKEND": "torch"})
    assert result.returncode == 0, result.stderr


def test_graphs_run_without_tensorflows_private_names(monkeypatch):
    def gone(*_):
        raise AttributeError("_inference_function")

    monkeypatch.setattr(backend, "_direct_runner", gone)
    total = backend.tf.Variable(1.0)
    for xla in (False, True):
        assert Compiled(lambda x: (x + total, 2 * x), xla=xla)(np.float32(3)) == (4, 6)
    Compiled(lambda x: total.assign_add(x) is None or None)(np.float32(2))
    assert total.numpy() == 3
