# The recipe whose training also sees states, on the tasks and clips of pixels.yaml.
config: robust-privileged
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust-privileged
eval_episodes: 30
seeds: 3
grid:
  task:  # each is first evaluated at a million frames, unless its teacher takes more than that
    - {env: dmc/cartpole-swingup, eval_freq: 55_000}
    - {env: dmc/ball_in_cup-catch, eval_freq: 55_000}
    - {env: dmc/finger-spin, eval_freq: 200_000}
    - {env: dmc/reacher-easy, eval_freq: 300_000}
    - {env: dmc/cheetah-run, eval_freq: 400_000}
    - {env: dmc/walker-run, eval_freq: 200_000}
