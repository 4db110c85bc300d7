# R2D2 on a CartPole whose two velocities are hidden.
algo: r2d2
env: CartPole-v1
obs_indices: [0, 2]
num_timesteps: 204_800
steps_per_iteration: 2048
norm_obs: true
hidden_sizes: [32]
lstm_size: 32
lr: 2e-3
lr_schedule: linear
