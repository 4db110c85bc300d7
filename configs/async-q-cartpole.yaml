# Asynchronous 10-step Q-learning on CartPole, with no replay, for any number of ranks up to 12.
algo: async_q
env: CartPole-v1
num_timesteps: 300_000
num_envs: 12
steps_per_iteration: 3000
lr_schedule: linear
n_step: 10
target_period: 100
