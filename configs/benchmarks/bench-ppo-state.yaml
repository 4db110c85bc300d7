# The work of Stable-Baselines3's PPO with its MlpPolicy, for `make bench`.
algo: ppo
env: CartPole-v1
num_envs: 8
nsteps_per_seg: 256
batch_size: 64
nepochs: 10
