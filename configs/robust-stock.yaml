# As robust, but it trains in the stock scene alone. Augmentations prepare it for other colours and for video.
config: robust
img_source: none
aux_losses: [consistency, sparsity]
augmentations: [color, backdrop]
num_timesteps: 700_000
nsteps_per_seg: 16
batch_size: 256
lr: 0.002
weight_decay: 0.1
by_env:
  dmc/finger-*: {num_timesteps: 1_000_000}
