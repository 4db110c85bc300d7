# Trains in the stock scene alone. Augmentations prepare it for other colours and for video.
config: default
curiosity: none
img_source: none
total_frames: 12_000
image_size: 48
frame_stack: 3
frame_skip: 4
gamma: 0.95  # whatever the frame skip
foreground: none  # it would keep a floor that moves, which the policy then misses under video
conv_channels: [32, 64, 64]
aux_losses: [consistency, sparsity]
augmentations: [color, backdrop]
num_timesteps: 600_000
num_envs: 128
nsteps_per_seg: 16
batch_size: 256
nepochs: 2
lr: 0.002
weight_decay: 0.1
vf_coeff: 1
ent_coeff: 0
by_env:
  dmc/cartpole-*: {frame_skip: 8, gamma: 0.93, vf_coeff: 4, aux_coeff: 1.5, ent_coeff: 0.001}
  dmc/reacher-*: {frame_skip: 8, vf_coeff: 0.5}
  dmc/ball_in_cup-*: {frame_skip: 8}
  dmc/finger-*: {frame_skip: 2, lambda: 0.9, num_timesteps: 800_000}
  dmc/cheetah-*: {frame_skip: 6, lambda: 0.9, log_std_init: -0.7}
  dmc/walker-*: {vf_coeff: 4, log_std_init: -0.3}
