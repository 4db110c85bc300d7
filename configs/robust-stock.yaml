# As robust, but it trains in the stock scene alone. Augmentations prepare it for other colours and for video.
config: robust
img_source: none
aux_losses: [consistency, sparsity]
augmentations: [color, backdrop]
frame_stack: 3
conv_channels: [32, 64, 64]
num_timesteps: 600_000
nepochs: 2
nsteps_per_seg: 16
batch_size: 256
lr: 0.002
weight_decay: 0.1
by_env:
  dmc/finger-*: {num_timesteps: 800_000}
