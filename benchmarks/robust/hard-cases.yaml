# Where a mask could hide what the task needs: the foreground must not cost anything there.
config: robust
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/hard-cases
eval_freq: 1_000_000  # at the end only
eval_episodes: 100
seeds: 1
grid:
  case:
    - {env: dmc/reacher-easy, distraction: medium, num_timesteps: 400_000}
    - {env: dmc/reacher-easy, sensor_noise: 8, num_timesteps: 150_000}
    - {env: "reach.py:Reach", num_timesteps: 150_000}
  foreground: [auto, none]
