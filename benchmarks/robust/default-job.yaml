# The job with no flags, which trains under generated clips. Only its evaluation shows natural ones.
eval_resource_files: clips/test
logdir: runs/default-job
eval_freq: 1_024_000  # at the end only
eval_episodes: 30
eval_scenes: [clean, color_hard]
ranks: 2
seeds: 3
grid:
  algo: [ppo, trpo]
