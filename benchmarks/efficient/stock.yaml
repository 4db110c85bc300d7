# Fourteen tasks at a million frames in the stock scene, as DrQ-v2, DreamerV3 and MR.Q report them.
config: efficient
img_source: none
logdir: runs/efficient-stock
label: tfrl DBAC
eval_episodes: 16
seeds: 1
grid:
  task:  # each has an evaluation at about 100,000 and 500,000 frames
    - {env: dmc/cartpole-swingup, eval_freq: 8300}
    - {env: dmc/cartpole-swingup_sparse, eval_freq: 8300}
    - {env: dmc/ball_in_cup-catch, eval_freq: 8300}
    - {env: dmc/reacher-easy, eval_freq: 8300}
    - {env: dmc/reacher-hard, eval_freq: 8300}
    - {env: dmc/pendulum-swingup, eval_freq: 8300}
    - {env: dmc/acrobot-swingup, eval_freq: 8300}
    - {env: dmc/finger-spin, eval_freq: 22_300}
    - {env: dmc/finger-turn_hard, eval_freq: 20_200}
    - {env: dmc/cheetah-run, eval_freq: 20_200}
    - {env: dmc/walker-walk, eval_freq: 20_200}
    - {env: dmc/walker-run, eval_freq: 20_200}
    - {env: dmc/hopper-hop, eval_freq: 20_200}
    - {env: dmc/quadruped-walk, eval_freq: 20_200}
