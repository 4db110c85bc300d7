# Option PPO on the control suite's cheetah, from states. One option moves the back leg, and one the front leg.
algo: option_ppo
env: dmc/cheetah-run
obs: state
frame_skip: 4
option_sizes: [3, 3]
option_steps: 2
num_timesteps: 307_200
gamma: 0.97
lambda: 0.9
lr: 1e-3
lr_schedule: linear
log_std_init: -0.5
