# Learns any task of the suite under colour video, from pixels, actions and rewards alone.
config: default
curiosity: none
color_video: true
keep_floor: false
total_frames: 12_000
image_size: 64
frame_stack: 2
frame_skip: 4
gamma: 0.95  # whatever the frame skip
foreground_steps: 1600
batch_size: 256
nepochs: 3
lr: 0.0015
vf_coeff: 2
ent_coeff: 0
log_std_init: -0.3
num_timesteps: 600_000

by_env:
  dmc/cartpole-*: {frame_skip: 8, image_size: 84, vf_coeff: 4, num_timesteps: 400_000}  # a thin pole needs the pixels
  dmc/reacher-*: {frame_skip: 8, num_timesteps: 400_000}
  dmc/ball_in_cup-*: {frame_skip: 8, image_size: 84, num_timesteps: 400_000}
  dmc/finger-*: {frame_skip: 2, lambda: 0.9}
  dmc/cheetah-*: {frame_skip: 6, lambda: 0.9, log_std_init: -0.7}
