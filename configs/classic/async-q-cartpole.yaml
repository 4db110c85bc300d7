# Asynchronous 3-step Q-learning on CartPole, with no replay, for any number of ranks up to 12.
algo: async_q
env: CartPole-v1
num_timesteps: 360_000
num_envs: 12
steps_per_iteration: 3600
lr: 2e-3
lr_schedule: linear
epsilon_fraction: 0.7
epsilon_end: 0.2  # with no replay, only fresh failures keep it from forgetting them
