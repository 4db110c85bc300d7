# Training in the stock scene alone, scored under other colours and under video.
config: robust-stock
eval_resource_files: clips/test
logdir: runs/robust-stock
eval_freq: 250_000
eval_episodes: 30
eval_scenes: [color_hard, video_hard]
seeds: 2
grid:
  env: [dmc/cartpole-swingup, dmc/finger-spin, dmc/walker-walk]
