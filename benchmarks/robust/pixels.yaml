# The recipe that sees only pixels, under natural colour clips. Start it where clips/ holds them.
config: robust
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust
eval_episodes: 30
seeds: 3
grid:
  task:  # each is evaluated every million frames
    - {env: dmc/cartpole-swingup, eval_freq: 125_000}
    - {env: dmc/ball_in_cup-catch, eval_freq: 125_000}
    - {env: dmc/finger-spin, eval_freq: 500_000}
    - {env: dmc/reacher-easy, eval_freq: 125_000}
    - {env: dmc/cheetah-run, eval_freq: 166_667}
    - {env: dmc/walker-run, eval_freq: 250_000}
