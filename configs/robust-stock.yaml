# As robust, but it trains in the stock scene alone. Augmentations prepare it for other colours and for video.
config: robust
img_source: none
aux_losses: [consistency, sparsity]
augmentations: [color, backdrop, overlay]
num_timesteps: 500_000
lr: 0.002
weight_decay: 0.1
