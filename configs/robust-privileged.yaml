# As robust, but a teacher that sees the simulator's state shows the policy what to do. The policy sees only pixels.
config: robust
aux_losses: [teacher, sparsity]
aux_coeff: 4
privileged: [states]
teacher_steps: 300_000
num_timesteps: 400_000
frame_stack: 3           # a teacher's signal can train a larger encoder
conv_channels: [32, 64, 64]
nsteps_per_seg: 16       # and it is not noisy, so many small steps serve better
batch_size: 256
nepochs: 3
lr: 0.002
weight_decay: 0.1
by_env:
  dmc/cartpole-swingup: {teacher_steps: 70_000, num_timesteps: 500_000}
  dmc/ball_in_cup-*: {teacher_steps: 70_000, num_timesteps: 250_000}
  dmc/reacher-*: {frame_skip: 4, num_timesteps: 300_000}
  dmc/finger-*: {gamma: 0.97, num_timesteps: 300_000}
  dmc/cheetah-*: {frame_skip: 4, gamma: 0.97}
  dmc/walker-*: {frame_skip: 2, gamma: 0.97}
