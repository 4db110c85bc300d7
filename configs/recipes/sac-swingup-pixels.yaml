# SAC with random shifts, on cartpole swing-up from pixels with grey video backgrounds.
algo: sac
env: dmc/cartpole-swingup
color_video: false
image_size: 60
foreground: none
feature_size: 64
num_timesteps: 30_000
hidden_sizes: [128, 128]
lr: 1e-3
