# PPO on small frames under colour video, for `make bench`.
algo: ppo
curiosity: none
env: dmc/cartpole-swingup
color_video: true
total_frames: 1000
foreground: none
encoder: patches
image_size: 48
frame_stack: 2
num_envs: 64
nsteps_per_seg: 32
batch_size: 256
nepochs: 3
aux_losses: []
weight_decay: 0
