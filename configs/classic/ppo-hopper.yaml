# PPO on MuJoCo's Hopper.
algo: ppo
env: Hopper-v5
num_timesteps: 999_424
num_envs: 16
nsteps_per_seg: 128
nminibatches: 16
gamma: 0.995
lr: 5e-4
lr_schedule: linear
log_std_init: -0.5
