# Rare rewards under unseen natural clips, with the bottleneck's bonus and without. Start it where clips/ holds them.
config: efficient
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/efficient-sparse
eval_episodes: 16
eval_freq: 20_000
seeds: 3
grid:
  env: [dmc/cartpole-swingup_sparse, dmc/acrobot-swingup_sparse, dmc/hopper-hop]
  curiosity: [db, none]
