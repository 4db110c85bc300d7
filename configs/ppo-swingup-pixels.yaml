# Plain PPO on cartpole swing-up from pixels, with the stock floor and sky.
algo: ppo
env: dmc/cartpole-swingup
img_source: none
curiosity: none
gamma: 0.9
num_timesteps: 289_792  # with the warm-up, under 300,000
num_envs: 8
stagger: false
foreground: none
encoder: nature
