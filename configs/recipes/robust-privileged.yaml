# A teacher that sees the simulator's state shows the policy what to do under colour video.
# The policy sees only pixels.
config: default
curiosity: none
color_video: true
keep_floor: false
total_frames: 12_000
image_size: 48
frame_stack: 3
frame_skip: 4
gamma: 0.95  # whatever the frame skip
foreground: none
conv_channels: [32, 64, 64]  # a teacher's signal can train a larger encoder
aux_losses: [teacher, sparsity]
aux_coeff: 4
privileged: [states]
teacher_steps: 300_000
num_timesteps: 400_000
num_envs: 128
nsteps_per_seg: 16  # and it is not noisy, so many small steps serve better
batch_size: 256
nepochs: 3
lr: 0.002
weight_decay: 0.1
vf_coeff: 1
ent_coeff: 0
by_env:
  dmc/cartpole-*: {frame_skip: 8, gamma: 0.93, vf_coeff: 4, ent_coeff: 0.001}
  dmc/cartpole-swingup: {teacher_steps: 70_000, num_timesteps: 500_000}
  dmc/ball_in_cup-*: {frame_skip: 8, teacher_steps: 70_000, num_timesteps: 250_000}
  dmc/reacher-*: {vf_coeff: 0.5, num_timesteps: 300_000}
  dmc/finger-*: {frame_skip: 2, lambda: 0.9, gamma: 0.97, num_timesteps: 300_000}
  dmc/cheetah-*: {lambda: 0.9, log_std_init: -0.7, gamma: 0.97}
  dmc/walker-*: {frame_skip: 2, vf_coeff: 4, log_std_init: -0.3, gamma: 0.97}
