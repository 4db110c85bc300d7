# Ape-X on CartPole: rank 0 learns, and up to 8 other ranks act.
algo: apex
env: CartPole-v1
num_timesteps: 153_600
steps_per_iteration: 2048
lr_schedule: linear
buffer_size: 50_000
