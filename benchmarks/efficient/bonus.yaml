# Two more tasks of rare rewards under unseen natural clips, with the bonus and without. Start it where clips/ holds them.
config: efficient
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/efficient-bonus
eval_episodes: 16
eval_freq: 60_000
seeds: 2
grid:
  env: [dmc/acrobot-swingup_sparse, dmc/hopper-hop]
  curiosity: [db, none]
