# Plain PPO from pixels for a million frames, with the stock backgrounds and with video.
config: ppo-swingup-pixels
image_size: 64
warmup_steps: 2000
num_timesteps: 122_880  # with the warm-up, and 8 frames a step, 999,040 frames
logdir: runs/pixel-ppo
seeds: 3
grid:
  img_source: [none, video]
  task:
    - {env: dmc/cartpole-swingup}
    - {env: dmc/reacher-easy}
    - {env: dmc/ball_in_cup-catch, lr: 1e-3, gamma: 0.95, log_std_init: -0.5, ent_coeff: 0}
