"""Trains small agents for one iteration and saves their weights, for a comparison across numbers of ranks."""

import re
import sys
from pathlib import Path

import numpy as np

from tests.parts import small
from tests.toys import Matching, Pushing
from tfrl.optim.flat import FlatVariables
from tfrl.world import connect


def images():
    return Matching("image", "box")


def agents(expert, ranks):
    """Three environments, so that two ranks hold different numbers of samples."""
    per_rank = {"timesteps_per_batch": 48 // ranks, "vf_batch_size": 16 // ranks}
    pixels = {"num_envs": 3, "image_size": 16, "max_episode_steps": 11}
    return {
        "ppo_db": lambda: small("PPO", images, num_envs=3, nepochs=2, nminibatches=3, aug=True, target_kl=1.0),
        "ppo_sharded": lambda: small(
            "PPO", images, num_envs=3, nepochs=2, encoder="patches", hidden_sizes=[191, 191], db_hidden_size=96
        ),
        "ppo_empty_shares": lambda: small("PPO", images, num_envs=3, nsteps_per_seg=2, nminibatches=3),
        **{
            f"ppo_{name}": lambda name=name: small("PPO", images, num_envs=3, nminibatches=3, curiosity=name)
            for name in ("icm", "rnd", "disagreement", "e3b", "re3")
        },
        "ppo_rdb": lambda: small("PPO", "dmc/cartpole-swingup", **pixels, rdb_features="control"),
        "ppo_shared_rdb": lambda: small("PPO", "dmc/cartpole-swingup", **pixels),
        "trpo_shared": lambda: small("TRPO", Matching, num_envs=3, shared_torso=True, cg_damping=0.1, **per_rank),
        "ppo_auxiliary": lambda: small("PPO", images, num_envs=3, curiosity="none", aux_losses=["inverse"]),
        "ppo_foresight": lambda: small("PPO", images, num_envs=3, curiosity="icm", aux_losses=["foresight"]),
        "ppo_cdb": lambda: small("PPO", Pushing, num_envs=3, nsteps_per_seg=256, curiosity="cdb", cdb_memory=100),
        "coverage": lambda: small("PPO", "dmc/cartpole-swingup", obs="state", num_envs=3),
        "trpo_gail": lambda: small("GAIL", Matching, num_envs=3, expert_dataset=expert, cg_damping=0.1, **per_rank),
        "a2c": lambda: small("A2C", Matching, num_envs=3, nsteps_per_seg=4, nsegs_per_env=3),
        "reinforce": lambda: small("A2C", "CartPole-v1", num_envs=3, returns="monte_carlo", baseline="leave_one_out"),
        "acktr": lambda: small("ACKTR", images, num_envs=3, timesteps_per_batch=48 // ranks, vf_iters=2),
        "ppo_lstm": lambda: small("PPO", Matching, num_envs=3, lstm_size=8, sequence_length=4),
        "option_ppo": lambda: small("OptionPPO", "tests.toys:MatchingBox-v0", num_envs=3),
        "cloning": lambda: small("PPO", Matching, num_envs=3).pretrain(expert, n_epochs=2, batch_size=33),
    }


def weights(model):
    policy = FlatVariables(model.policy.actor.variables + model.policy.critic.variables)
    adams = [getattr(each, "bottleneck", each)._adam for each in model.reward_models.values()]
    adams += [
        each.control._adam for each in model.reward_models.values() if hasattr(getattr(each, "control", 0), "_adam")
    ]
    others = [adam.objective.parameters for adam in adams if adam]
    return np.concatenate([each.read() for each in [policy, *others]])


def kept(model):
    """The samples that the ranks hold in common."""
    samples = [model.visits.sample, *(getattr(each, "_memory", None) for each in model.reward_models.values())]
    return np.concatenate([[], *(each.rows.ravel() for each in samples if each)])


def main(folder, names):
    world, results = connect(), {}
    for name in names:
        agent, rows = agents(folder / "expert.npz", world.size)[name](), []
        results[f"{name}/before"] = weights(agent._model)
        agent.learn(1, callback=rows.append)
        results[f"{name}/after"] = weights(agent._model)
        results[f"{name}/kept"] = kept(agent._model)
        if name == "ppo_sharded":
            adams = agent._model.learner._adam, agent._model.bonus._adam
            assert all(bool(adam._shard) == (world.size > 1) for adam in adams)
            results[f"{name}/kept"] = np.concatenate([100 * adam.state()["mean"] for adam in adams])
        assert len(set(world.gather(agent._model.digest()))) == 1
        results |= {f"{name}/{key}": value for key, value in rows[0].items() if not re.search("time|second|self", key)}

    stopped = small("PPO", Matching).learn(10**6, callback=lambda _: world.rank != world.size - 1)
    # Whether the second `learn` reloads its checkpoint must not depend on any rank's own clock.
    staged = small("PPO", Matching, logdir=folder / f"staged{world.size}").learn(10**6, callback=lambda _: False)
    results["staged_to"] = staged.learn(128).num_timesteps
    results["stopped_at"] = stopped.num_timesteps
    if world.rank == 0:
        np.savez(folder / f"ranks{world.size}.npz", **results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
