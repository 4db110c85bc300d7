# ACKTR on CartPole.
algo: acktr
env: CartPole-v1
num_timesteps: 200_000
num_envs: 10
