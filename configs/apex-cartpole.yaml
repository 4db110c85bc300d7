# Ape-X on CartPole: rank 0 learns, and up to 8 other ranks act.
algo: apex
env: CartPole-v1
num_timesteps: 286_720
steps_per_iteration: 2048
lr_schedule: linear
