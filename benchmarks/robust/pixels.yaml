# The recipe that sees only pixels, under natural colour clips. Start it where clips/ holds them.
config: robust
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust
eval_freq: 125_000       # a million frames
by_env:
  dmc/finger-*: {eval_freq: 500_000}
  dmc/cheetah-*: {eval_freq: 166_667}
  dmc/walker-*: {eval_freq: 250_000}
eval_episodes: 30
seeds: 3
grid:
  env: [dmc/cartpole-swingup, dmc/ball_in_cup-catch, dmc/finger-spin, dmc/reacher-easy, dmc/cheetah-run, dmc/walker-run]
