# Sparse cartpole under unseen natural clips, with the bottleneck's bonus and without. Start it where clips/ holds them.
config: efficient
env: dmc/cartpole-swingup_sparse
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/efficient-sparse
eval_episodes: 16
eval_freq: 29_000
seeds: 3
grid:
  curiosity: [db, none]
