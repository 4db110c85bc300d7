# Trains an arm from its cameras, with the Dynamic Bottleneck actor-critic. Name the env and its sensors.
algo: dbac
env: dmc/manipulation-reach_site
obs: pixels
img_source: video
total_frames: 8000
foreground: auto
foreground_steps: 1600
grayscale: false
image_size: 48
frame_stack: 1  # the joints tell their own speeds
proprio: true
frame_skip: 4

encoder: keypoints
encoder_size: 32
conv_channels: [32, 64, 64]
layernorm: true
norm_obs: true
whiten: true
random_shift: 1

gamma: 0.95
weight_decay: 0.1
num_timesteps: 100_000

by_env:
  Fetch*: {frame_skip: 1}  # as hindsight needs
