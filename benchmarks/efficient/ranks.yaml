# How soon a short run reaches a score under unseen natural clips. Run it on one rank and on two, where clips/ holds them.
config: efficient
resource_files: clips/train
eval_resource_files: clips/test
num_timesteps: 40_000
foreground_steps: 800
eval_episodes: 16
eval_freq: 2000
seeds: 3
grid:
  env: [dmc/cartpole-swingup]
