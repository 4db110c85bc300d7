# What each part of `robust` is worth, in short runs under the clips of pixels.yaml.
config: robust
resource_files: clips/train
eval_resource_files: clips/test
logdir: runs/robust-ablation
num_timesteps: 400_000
eval_freq: 400_000
eval_episodes: 30
seeds: 2
grid:
  env: [dmc/cartpole-swingup, dmc/reacher-easy]
  part:
    - {encoder: keypoints}
    - {encoder: patches}
    - {aux_losses: []}
    - {weight_decay: 0}
    - {curiosity: rdb}
    - {algo: trpo}
