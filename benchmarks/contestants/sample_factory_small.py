"""Trains with Sample Factory on the work of `bench-ppo-small`. A lap is an iteration."""

import argparse
import os
import tempfile
from typing import Any

import gymnasium
import numpy as np
import torch
from laps import lap
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.algo.utils.context import global_model_factory
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.model.encoder import Encoder
from sample_factory.train import make_runner
from small_work import ENVS, EPOCHS, FEATURES, MINIBATCH, STEPS, small_encoder, small_envs

WORKERS = "BENCH_WORKERS"


def _of_wrapped(wrapper: gymnasium.Wrapper, name: str) -> Any:
    if name.startswith("_") or name == "env":
        raise AttributeError(name)
    return getattr(wrapper.env, name)


gymnasium.Wrapper.__getattr__ = _of_wrapped  # type: ignore[attr-defined]  # as in the Gymnasium that it was written for


class Batch(gymnasium.Env):
    """tfrl's batch, as what Sample Factory calls an environment of many agents."""

    is_multiagent = True

    def __init__(self, _: str, cfg: Any, env_config: Any = None, render_mode: str | None = None) -> None:
        self.num_agents = ENVS // cfg.num_workers
        workers = int(os.environ[WORKERS]) if cfg.serial_mode and env_config else 0
        self._envs = small_envs(self.num_agents, workers, seed=ENVS * env_config.env_id if env_config else 0)
        self.observation_space = gymnasium.spaces.Dict(obs=self._envs.observation_space)
        self.action_space = self._envs.action_space

    def reset(self, **_: Any) -> tuple[Any, Any]:
        return {"obs": self._envs.reset()}, {}

    def step(self, actions: Any) -> tuple[Any, ...]:
        step = self._envs.step(np.clip(np.asarray(actions), -1, 1))
        return {"obs": step.observation}, step.reward.astype(np.float32), step.terminated, step.truncated, {}

    def close(self) -> None:
        self._envs.close()


class SmallEncoder(Encoder):
    def __init__(self, cfg: Any, _: gymnasium.Space) -> None:
        super().__init__(cfg)
        self.layers = small_encoder()

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.layers(observations["obs"].permute(0, 3, 1, 2))  # which PyTorch runs with channels last

    def get_out_size(self) -> int:
        return FEATURES


class Laps(AlgoObserver):
    def on_training_step(self, runner: Any, training_iteration_since_resume: int) -> None:
        lap(training_iteration_since_resume * ENVS * STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, required=True)
    parser.add_argument("--asynchronous", action="store_true", help="sample in other processes while learning")
    parser.add_argument(
        "--workers", type=int, default=0, help="its own if asynchronous, and else those of tfrl's batch"
    )
    options = parser.parse_args()
    os.environ[WORKERS] = str(options.workers)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    register_env("small", Batch)
    global_model_factory().register_encoder_factory(SmallEncoder)
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "env": "small",
            "device": "cpu",
            "train_dir": scratch,
            "train_for_env_steps": options.laps * ENVS * STEPS,
            "serial_mode": not options.asynchronous,
            "async_rl": options.asynchronous,
            "batched_sampling": True,
            "num_workers": max(1, options.workers) if options.asynchronous else 1,
            "num_envs_per_worker": 1,
            "worker_num_splits": 1,
            "rollout": STEPS,
            "batch_size": MINIBATCH,
            "num_batches_per_epoch": ENVS * STEPS // MINIBATCH,
            "num_epochs": EPOCHS,
            "use_rnn": False,
            "recurrence": 1,
            "normalize_input": False,  # which would only cost it time
            "obs_scale": 255,
            "save_every_sec": 3600,
            "decorrelate_envs_on_one_worker": False,
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        _, runner = make_runner(parse_full_cfg(parse_sf_args(flags)[0], flags))
        runner.register_observer(Laps())
        runner.init()
        runner.run()


if __name__ == "__main__":
    main()
