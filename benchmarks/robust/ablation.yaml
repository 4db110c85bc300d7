# The runs of pixels.yaml without the foreground.
config: robust
foreground: none
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust-ablation
eval_freq: 1_000_000  # at the end only
eval_episodes: 30
seeds: 1
grid:
  env: [dmc/cartpole-swingup, dmc/reacher-easy]
