# Training in the stock scene alone, scored under other colours and under video.
config: robust-stock
eval_resource_files: clips/test
logdir: runs/robust-stock
eval_episodes: 30
eval_scenes: [color_hard, video_hard]
seeds: 2
grid:
  task:  # each is evaluated every million frames
    - {env: dmc/cartpole-swingup, eval_freq: 125_000}
    - {env: dmc/finger-spin, eval_freq: 500_000}
    - {env: dmc/walker-walk, eval_freq: 250_000}
