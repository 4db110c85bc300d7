# Where a mask could hide what the task needs: the foreground must not cost anything there.
config: robust
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/hard-cases
num_timesteps: 150_000
eval_freq: 150_000
eval_episodes: 100
seeds: 1
grid:
  case:
    - {env: dmc/reacher-easy, distraction: medium}
    - {env: dmc/reacher-easy, sensor_noise: 8}
    - {env: "reach.py:Reach"}
  foreground: [auto, none]
