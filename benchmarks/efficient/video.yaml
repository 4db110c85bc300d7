# The six tasks at a million frames, under unseen natural clips. Start it where clips/ holds them.
config: efficient
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/efficient
label: tfrl DBAC
eval_episodes: 16
seeds: 3
grid:
  task:  # each has an evaluation at about 100,000 and 500,000 frames
    - {env: dmc/cartpole-swingup, eval_freq: 8300}
    - {env: dmc/ball_in_cup-catch, eval_freq: 8300}
    - {env: dmc/reacher-easy, eval_freq: 8300}
    - {env: dmc/finger-spin, eval_freq: 22_300}
    - {env: dmc/cheetah-run, eval_freq: 20_200}
    - {env: dmc/walker-run, eval_freq: 20_200}
