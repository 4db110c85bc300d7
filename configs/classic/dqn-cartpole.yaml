# Double, dueling, 5-step DQN on CartPole.
algo: dqn
env: CartPole-v1
num_timesteps: 100_000
num_envs: 4
nsteps_per_seg: 1
lr_schedule: linear
center_values: false
epsilon_hold: 1
