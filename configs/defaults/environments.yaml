# Defaults by the family of environments.
atari: {env: BreakoutNoFrameskip-v4, frame_skip: 4, max_episode_steps: 4500, cliprange: 0.1}
atari pixels|gym pixels: {grayscale: true}
mujoco: {img_source: none}
arm: {grayscale: false, frame_skip: 1, frame_stack: 3}
custom: {env: custom, frame_skip: 1, frame_stack: 1, image_size: null, grayscale: false}  # it is taken as it comes
instance: {nsteps_per_seg: 2048, nminibatches: 32}  # a single environment, as in stable-baselines

dmc:
  conv_channels: [16, 32, 32]
  feature_size: 128
  layernorm: true
  whiten: true
  db_hidden_size: 128
  db_latent_size: 64
dmc images: {hidden_sizes: [128]}
dmc pixels:
  num_timesteps: 204_800
  frame_skip: 8
  frame_stack: 3
  foreground: auto
  gamma: 0.95  # for 8 frames; it follows frame_skip unless it is given
  lambda: 0.8
  lr: 5e-4
  vf_coeff: 4
