# Double, dueling, 3-step DQN on CartPole.
algo: dqn
env: CartPole-v1
num_timesteps: 100_000
lr_schedule: linear
