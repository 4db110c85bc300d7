# Learns any task of the suite under colour video, from pixels, actions and rewards alone.
algo: ppo
curiosity: none
env: dmc/cartpole-swingup
color_video: true
keep_floor: false
total_frames: 12_000
image_size: 48
frame_stack: 2
frame_skip: 4
encoder: keypoints
aux_losses: [sparsity]
weight_decay: 0.5
num_envs: 128
nsteps_per_seg: 32
batch_size: 512
nepochs: 2
lr: 0.0015
vf_coeff: 1
ent_coeff: 0
num_timesteps: 1_500_000

# With --algo trpo
timesteps_per_batch: 4096
max_kl: 0.03
vf_stepsize: 0.002
vf_batch_size: 256
lambda: 0.8

by_env:
  dmc/cartpole-*: {frame_skip: 8, gamma: 0.93, vf_coeff: 4, aux_coeff: 1.5, ent_coeff: 0.001}
  dmc/reacher-*: {frame_skip: 8, vf_coeff: 0.5, num_timesteps: 1_200_000}
  dmc/ball_in_cup-*: {frame_skip: 8, nepochs: 3, num_timesteps: 1_000_000}
  dmc/finger-*: {frame_skip: 2, lambda: 0.9}
  dmc/cheetah-*: {frame_skip: 6, lambda: 0.9, log_std_init: -0.7}
  dmc/walker-*: {vf_coeff: 4, log_std_init: -0.3, nepochs: 3, num_timesteps: 1_000_000}
