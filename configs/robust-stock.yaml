# As robust, but it trains in the stock scene alone. Augmentations prepare it for what the foreground lets through.
config: robust
img_source: none
aux_losses: [inverse, consistency]
augmentations: [color, backdrop]
nepochs: 2
num_timesteps: 400_000
