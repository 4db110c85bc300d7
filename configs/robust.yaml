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
num_envs: 128            # each shows one clip, so a batch has many
nsteps_per_seg: 16
batch_size: 256
weight_decay: 0.3        # what the encoder learned of the video fades, since no gradient keeps it up
vf_coeff: 1
ent_coeff: 0
num_timesteps: 800_000

# With --algo trpo
timesteps_per_batch: 4096
max_kl: 0.03
vf_stepsize: 0.002
vf_batch_size: 256
lambda: 0.8

by_env:
  dmc/cartpole-*: {frame_skip: 8, frame_stack: 3, gamma: 0.93, vf_coeff: 4, ent_coeff: 0.001}
  dmc/reacher-*: {frame_skip: 8, vf_coeff: 0.5}
  dmc/ball_in_cup-*: {frame_skip: 6}
  dmc/cheetah-*: {frame_skip: 6, lambda: 0.9, log_std_init: -0.7}
  dmc/walker-*: {frame_skip: 2, num_timesteps: 500_000}
