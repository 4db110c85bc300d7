# Fourteen tasks at a million frames in the stock scene, as DrQ-v2, DreamerV3 and MR.Q report them.
config: efficient
img_source: none
logdir: runs/efficient-stock
label: tfrl DBAC
eval_episodes: 16
eval_freq: 9000
seeds: 1
grid:
  env:
    - dmc/cartpole-swingup
    - dmc/ball_in_cup-catch
    - dmc/finger-spin
    - dmc/reacher-easy
    - dmc/cheetah-run
    - dmc/walker-walk
    - dmc/walker-run
    - dmc/hopper-hop
    - dmc/quadruped-walk
    - dmc/acrobot-swingup
    - dmc/cartpole-swingup_sparse
    - dmc/pendulum-swingup
    - dmc/reacher-hard
    - dmc/finger-turn_hard
