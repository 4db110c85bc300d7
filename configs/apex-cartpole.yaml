# Ape-X on CartPole: rank 0 learns, and up to 8 other ranks act. With the default returns, target and replay, it can
# stall at a return of about 130.
algo: apex
env: CartPole-v1
num_timesteps: 153_600
steps_per_iteration: 2048
lr_schedule: linear
n_step: 3
target_period: 25
buffer_size: 50_000
