"""For every learner, settings with which it soon learns a toy task. Run as a script, it trains each on all ranks."""

import functools
import json
import sys
from typing import NamedTuple

import tfrl
from tests.toys import Levers, Matching
from tfrl.world import connect

BOX = functools.partial(Matching, actions="box")
PPO = {"nsteps_per_seg": 32, "nminibatches": 2, "nepochs": 5, "lr": 3e-3}
SHORT = {"nsteps_per_seg": 4, "nsegs_per_env": 8, "lr": 5e-3}
OFF = {"steps_per_iteration": 256, "lr": 3e-3}
REPLAY = OFF | {"learning_starts": 256, "buffer_size": 600, "batch_size": 32, "replay_ratio": 0.25, "nsteps_per_seg": 2}
Q = {"target_period": 10, "n_step": 2}
BOTTLENECK = REPLAY | {"feature_size": 16, "hidden_sizes": [32, 32]}
GOOD_RETURN = 8.5  # of 10


class Recipe(NamedTuple):
    kind: str
    env: object
    steps: int
    settings: dict

    def agent(self, **changes):
        common = {"env": self.env, "gamma": 0.3, "num_envs": 8, "hidden_sizes": [32]}
        return getattr(tfrl, self.kind)(**common | self.settings | changes)


RECIPES = {
    "ppo": Recipe("PPO", Matching, 4096, PPO),
    "ppo_lstm": Recipe("PPO", Matching, 4096, PPO | {"lstm_size": 16, "sequence_length": 5, "lr": 1e-2}),
    "trpo": Recipe("TRPO", Matching, 4096, {"timesteps_per_batch": 256, "max_kl": 0.05, "vf_stepsize": 3e-3}),
    "a2c": Recipe("A2C", Matching, 4096, SHORT),
    "reinforce": Recipe("A2C", Matching, 6000, {"returns": "monte_carlo", "nsteps_per_seg": 5, "lr": 5e-3}),
    "acktr": Recipe(
        "ACKTR", BOX, 8192, {"timesteps_per_batch": 256, "max_kl": 0.02, "vf_iters": 3, "kfac_momentum": 0.5}
    ),
    "a3c": Recipe("A3C", Matching, 4096, SHORT),
    "option_ppo": Recipe("OptionPPO", Levers, 6144, PPO | {"option_steps": 1}),
    "dqn": Recipe("DQN", Matching, 2048, REPLAY | Q | {"prioritized": True}),
    "async_q": Recipe("AsyncQ", Matching, 4096, OFF | Q | {"nsteps_per_seg": 2, "exploration": "boltzmann"}),
    "apex": Recipe("ApeX", Matching, 2048, REPLAY | Q | {"epsilon_spread": 1}),
    "r2d2": Recipe("R2D2", Matching, 2048, REPLAY | Q | {"lstm_size": 16, "burn_in": 2, "sequence_length": 3}),
    "ddpg": Recipe("DDPG", BOX, 4096, REPLAY | {"action_noise": "ou"}),
    "sac": Recipe("SAC", BOX, 4096, REPLAY | {"initial_temperature": 0.05}),
    "dbac": Recipe("DBAC", BOX, 3072, BOTTLENECK),
    "dbac_reward": Recipe("DBAC", BOX, 3072, BOTTLENECK | {"critic_reads_reward": True}),
}


def score(agent):
    return tfrl.evaluate_policy(agent, n_eval_episodes=8)[0]


def main(folder, names):
    world, results = connect(), {}
    for name in names:
        recipe = RECIPES[name]
        for steps in (recipe.steps // 2, recipe.steps):  # the second agent resumes the first one's run
            agent = recipe.agent(logdir=f"{folder}/{name}").learn(steps)
        results[name] = world.gather((score(agent), agent._model.digest()))
    if world.rank == 0:
        print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
