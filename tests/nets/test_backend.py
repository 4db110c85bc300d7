from tfrl.runtime.backend import claim_devices, tf


def test_ranks_take_gpus_in_turn(monkeypatch):
    """With stand-ins, since the tests have no GPU."""
    gpus, claimed = [tf.config.PhysicalDevice(f"/physical_device:GPU:{index}", "GPU") for index in range(2)], []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: gpus)
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda gpu, _: claimed.append(gpu))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: claimed[-1:])
    for name in ("set_intra_op_parallelism_threads", "set_inter_op_parallelism_threads"):
        monkeypatch.setattr(tf.config.threading, name, lambda _: None)
    for name in ("set_memory_growth", "enable_op_determinism"):
        monkeypatch.setattr(tf.config.experimental, name, lambda *_: None)
    assert [claim_devices(1, rank).split(", ")[1] for rank in range(3)] == ["GPU:0", "GPU:1", "GPU:0"]
