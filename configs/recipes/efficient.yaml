# Learns any task of the suite from a million frames of pixels, with the Dynamic Bottleneck actor-critic.
algo: dbac
env: dmc/cartpole-swingup
obs: pixels
img_source: video
keep_floor: false
total_frames: 12_000
foreground_steps: 1600

# A million frames, with those that first teach the foreground, and 30,000 updates.
frame_skip: 4
num_timesteps: 247_000
replay_ratio: 0.125

by_env:
  dmc/cartpole-*: &slow {frame_skip: 8, num_timesteps: 122_000, replay_ratio: 0.25}
  dmc/pendulum-*: *slow
  dmc/reacher-*: *slow
  dmc/ball_in_cup-*: *slow
