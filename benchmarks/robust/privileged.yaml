# The recipe whose training also sees states, on the tasks and clips of pixels.yaml.
config: robust-privileged
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust-privileged
eval_freq: 350_000
eval_episodes: 30
seeds: 3
grid:
  env: [dmc/cartpole-swingup, dmc/ball_in_cup-catch, dmc/finger-spin, dmc/reacher-easy, dmc/cheetah-run, dmc/walker-run]
