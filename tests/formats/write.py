"""Writes a release's fixtures. Run it with that release on the import path, in the folder that is to hold them:

cd tests/formats/v1 && PYTHONPATH=/path/to/the/release python ../write.py
"""

import json
import os
from pathlib import Path

import numpy as np

import tfrl
import tfrl.cli

TINY = "--hidden_sizes 4 --verbose 0 --max_episode_steps 10"
PIXELS = "--image_size 12 --total_frames 20 --warmup_steps 32 --conv_channels 2,2,2 --feature_size 4"
BOTTLENECK = "--db_hidden_size 4 --db_latent_size 2"
SHORT = "--num_envs 2 --nsteps_per_seg 8"
OFF = "--num_envs 2 --steps_per_iteration 32"
REPLAY = f"{OFF} --learning_starts 16 --buffer_size 64 --batch_size 4"
COMMANDS = {
    "no_flags": f"{PIXELS} {BOTTLENECK} --grayscale --cdb_memory 16",
    "named_env": f"{PIXELS} {BOTTLENECK} {SHORT} --env dmc/reacher-easy --distraction easy --distraction_dynamic",
    "ppo_aug": f"{PIXELS} {BOTTLENECK} {SHORT} --aug",
    "ppo_cdb_share": f"{BOTTLENECK} {SHORT} --image_size 8 --total_frames 20 --warmup_steps 32 --feature_size 4 "
    "--grayscale --cdb_share --cdb_memory 16",
    "ppo_icm": f"{PIXELS} {SHORT} --curiosity icm",
    "ppo_rnd": f"{PIXELS} {SHORT} --curiosity rnd",
    "ppo_disagreement": f"{PIXELS} {SHORT} --curiosity disagreement --ensemble_size 2",
    "ppo_lstm": f"--env CartPole-v1 {SHORT} --lstm_size 2",
    "ppo_pendulum": f"--env Pendulum-v1 {SHORT}",
    "trpo_pixels": f"--algo trpo {PIXELS.replace('size 12', 'size 36')} --frame_stack 1 --grayscale "
    "--timesteps_per_batch 16",
    "trpo": "--algo trpo --env InvertedPendulum-v5 --timesteps_per_batch 16",
    "a2c": f"--algo a2c --env CartPole-v1 {SHORT} --nsegs_per_env 1",
    "a3c": f"--algo a3c --env CartPole-v1 {SHORT} --nsegs_per_env 1",
    "acktr": "--algo acktr --env Pendulum-v1 --timesteps_per_batch 16 --vf_iters 1",
    "option_ppo": f"--algo option_ppo --env dmc/reacher-easy --obs state {SHORT}",
    "dqn": f"--algo dqn --env CartPole-v1 {REPLAY}",
    "async_q": f"--algo async_q --env CartPole-v1 {OFF}",
    "apex": f"--algo apex --env CartPole-v1 {REPLAY}",
    "r2d2": f"--algo r2d2 --env CartPole-v1 {REPLAY} --lstm_size 2 --burn_in 1 --sequence_length 2",
    "ddpg": f"--algo ddpg --env Pendulum-v1 {REPLAY}",
    "sac_pixels": f"--algo sac {PIXELS} {REPLAY} --grayscale",
}
SMALL = f"{PIXELS} {SHORT} --frame_stack 2"
PATCHED = f"{PIXELS} {REPLAY} --frame_stack 2 --encoder patches"
COMMANDS |= {  # from commit 99aaccc on
    "no_flags_rdb": f"{PIXELS} {BOTTLENECK} --frame_stack 1 --grayscale --num_envs 2 --nsteps_per_seg 16",
    "trpo_rdb": f"--algo trpo {PIXELS} {BOTTLENECK} --frame_stack 2 --timesteps_per_batch 16 --num_envs 2",
    "ppo_e3b": f"{SMALL} --curiosity e3b --encoder patches --aux_losses inverse",
    "ppo_re3": f"{SMALL} --curiosity re3 --encoder nature",
    "robust": f"--config robust {SMALL} --batch_size 8 --env dmc/finger-spin",
    "robust_stock": f"--config robust-stock {SMALL} --batch_size 8",
    "robust_privileged": f"--config robust-privileged {SMALL} --batch_size 8 --teacher_steps 1",
    "explore_sparse": f"--config explore-sparse {SMALL} {BOTTLENECK} --batch_size 8",
    "sac_rdb": f"--algo sac {PATCHED} {BOTTLENECK} --curiosity rdb --aux_losses consistency",
    "dqn_pixels": f"--algo dqn {PATCHED} --curiosity rnd",
}


def observations_of(space):
    """Two observations that depend on nothing but the shape."""
    return np.arange(2 * np.prod(space.shape)).reshape(2, *space.shape) % 199


def write(name, flags):
    assert tfrl.cli.main(["run", *flags, "--num_timesteps", "32", "--logdir", name]) == 0
    agent, run = tfrl.load(name), Path(name)
    observations = observations_of(agent.observation_space)
    actions = agent.predict(observations, deterministic=True)[0]
    (run / "command.json").write_text(json.dumps(flags))
    (run / "expected.json").write_text(json.dumps(actions.tolist()))
    if agent.settings.get("curiosity", "none") != "none":
        (run / "bonus.json").write_text(json.dumps(agent.bonus(observations, actions, observations[::-1]).tolist()))
    for spare in ("step-0000000000.npz", "best.npz", ".lock"):
        for path in list(run.rglob(spare)):  # a teacher's run has them too
            path.unlink()
    for events in list(run.rglob("events.*")):  # whose names end with the host's
        events.rename(events.with_name(events.name.replace(os.uname().nodename, "tfrl")))


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        if not Path(name).exists():
            write(name, f"{TINY} {command}".split())
