# R2D2 on a CartPole whose two velocities are hidden.
algo: r2d2
env: CartPole-v1
obs_indices: [0, 2]
num_timesteps: 153_600
steps_per_iteration: 2048
hidden_sizes: [32]
lstm_size: 32
n_step: 8
target_period: 100
lr: 2e-3
lr_schedule: linear
