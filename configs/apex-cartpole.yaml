# Ape-X on CartPole: rank 0 learns, and up to 8 other ranks act. With longer returns and a slower target, the nearly
# greedy actors can settle on a policy that drifts off the track.
algo: apex
env: CartPole-v1
num_timesteps: 153_600
steps_per_iteration: 2048
lr_schedule: linear
n_step: 3
target_period: 25
buffer_size: 50_000
