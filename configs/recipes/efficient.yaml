# Learns any task of the suite from a million frames of pixels, with the Dynamic Bottleneck actor-critic.
algo: dbac
env: dmc/cartpole-swingup
obs: pixels
img_source: video
keep_floor: false
total_frames: 12_000
foreground_steps: 1600
critic_reads_reward: true
gamma: 0.95  # whatever the frame skip
batch_size: 64
lr: 0.002
tau: 0.02

# A million frames, with those that first teach the foreground, and 92,000 updates; 61,000 at a frame skip of 8.
frame_skip: 4
num_timesteps: 246_000
replay_ratio: 0.375

by_env:
  dmc/cartpole-*: &slow {frame_skip: 8, num_timesteps: 121_000, replay_ratio: 0.5}
  dmc/acrobot-*: *slow
  dmc/pendulum-*: *slow
  dmc/reacher-*: *slow
  dmc/ball_in_cup-*: *slow
  dmc/finger-spin: {frame_skip: 2, num_timesteps: 496_000, replay_ratio: 0.1875}
