"""The estimate of memory: under every setting that can grow."""

import types
import zipfile

import numpy as np
import pytest
from gymnasium import spaces

from tests import jobs
from tests.parts import small
from tfrl.config.catalog import SettingsSource
from tfrl.config.resolve import resolve
from tfrl.core.errors import InputError
from tfrl.core.spaces import space_tags
from tfrl.job import memory_estimate
from tfrl.job.job import make_plan
from tfrl.job.memory_estimate import GB, PlannedWorld, memory_per_rank, observation_bytes, require_memory
from tfrl.world import SoloWorld

VECTOR, ACTIONS = spaces.Box(-1, 1, (50,)), spaces.Box(-1, 1, (3,))
IMAGE = spaces.Box(0, 255, (64, 64, 3), np.uint8)


def planned(observations=VECTOR, actions=ACTIONS, ranks=1, **settings):
    plan = make_plan([SettingsSource.parse({"env": "Pendulum-v1"} | settings)], PlannedWorld(ranks))
    config = resolve(plan.layers, plan.config.env_tags | space_tags(observations, actions, "auto"))
    return config, plan.layout, types.SimpleNamespace(observation_space=observations, action_space=actions)


def uses(**settings):
    config, layout, envs = planned(**settings)
    return memory_per_rank(config, layout, observation_bytes(envs.observation_space), envs)


@pytest.mark.parametrize(
    ("settings", "largest"),
    [
        ({"hidden_sizes": [10**5] * 2}, "networks"),
        ({"value_hidden_sizes": [10**5] * 2}, "networks"),
        ({"algo": "sac", "value_hidden_sizes": [10**5] * 2}, "networks"),
        ({"algo": "acktr", "hidden_sizes": [10**5]}, "networks"),
        ({"lstm_size": 10**5}, "networks"),
        ({"algo": "r2d2", "burn_in": 10**6, "batch_size": 1}, "networks"),
        ({"observations": IMAGE, "conv_channels": [10**4, 10**5, 8]}, "networks"),
        ({"observations": spaces.Box(-1, 1, (10**6,)), "hidden_sizes": [10**4]}, "networks"),
        ({"observations": spaces.Discrete(10**8), "algo": "dqn"}, "networks"),
        ({"curiosity": "icm", "feature_size": 10**5}, "networks"),
        ({"curiosity": "disagreement", "ensemble_size": 10**9}, "networks"),
        ({"curiosity": "db", "db_hidden_size": 10**5}, "networks"),
        ({"curiosity": "db", "db_latent_size": 10**5}, "networks"),
        ({"algo": "gail", "hidden_size_adversary": 10**5}, "networks"),
        ({"curiosity": "db", "nsteps_per_seg": 10**5, "curiosity_minibatches": 1}, "bottleneck"),
        ({"observations": spaces.Box(-1, 1, (10**5,)), "curiosity": "cdb", "cdb_memory": 10**5}, "bottleneck"),
        ({"actions": spaces.Box(-1, 1, (2000,)), "use_sde": True, "hidden_sizes": [4000]}, "noise"),
        ({"num_envs": 2000, "env_workers": 2000}, "environments"),
        ({"algo": "dqn", "steps_per_iteration": 10**9}, "rollout"),
        ({"algo": "dqn", "batch_size": 10**7, "n_step": 1000}, "minibatch"),
        ({"algo": "dqn", "buffer_size": 10**9, "num_timesteps": 10**9}, "replay"),
    ],
)
def test_every_way_to_grow_is_refused_with_its_cause(monkeypatch, settings, largest):
    monkeypatch.setattr(memory_estimate, "memory_limit", lambda: 64 * GB)
    with pytest.raises(InputError, match=f"the largest part is the {largest},"):
        require_memory(uses(**settings), SoloWorld())


def test_a_short_run_pays_only_for_the_replay_that_it_can_fill():
    short = uses(algo="dqn", buffer_size=10**9, num_timesteps=10_000)
    assert short == uses(algo="dqn", buffer_size=10_000)
    assert 10_000 * 50 * 4 < short["replay"] < 2 * 10_000 * 50 * 4


def test_demonstrations_count_as_they_unpack(tmp_path):
    with zipfile.ZipFile(tmp_path / "expert.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("obs.npy", bytes(10**6))
    assert uses(algo="gail", expert_dataset=str(tmp_path / "expert.npz"))["demonstrations"] == 2 * 10**6


def test_the_learners_host_must_hold_the_whole_replay(monkeypatch):
    monkeypatch.setattr(memory_estimate, "memory_limit", lambda: 16 * GB)
    needs = uses(algo="apex", ranks=4, buffer_size=10**8, num_timesteps=10**8)
    places = [types.SimpleNamespace(host=host) for host in "abcd"]
    require_memory(needs, types.SimpleNamespace(places=places, size=4, rank=1))
    with pytest.raises(InputError, match=r"28\.1 GB for 1 rank .* learner's replay"):
        require_memory(needs, types.SimpleNamespace(places=places, size=4, rank=0))


def test_a_models_meshes_count_once_for_each_process():
    job = small("PPO", f"{jobs.ROOT}/examples/task.py:Push", obs="state")._trainer._job
    uses = memory_per_rank(job.config, job.layout, 100, job.envs)
    assert uses["meshes and textures"] == 2 * job.envs.simulations[0].physics.model.nbuffer
