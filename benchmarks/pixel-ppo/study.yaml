# Plain PPO from pixels for a million frames, with the stock backgrounds and with video.
config: ppo-swingup-pixels
image_size: 64
warmup_steps: 2000
num_timesteps: 122_880  # with the warm-up, and 8 frames a step, 999,040 frames
logdir: runs/pixel-ppo
seeds: 3
grid:
  scene: [{img_source: none}, {img_source: video, color_video: false, total_frames: 1000}]
  task:
    - {env: dmc/cartpole-swingup, nsteps_per_seg: 64, nminibatches: 4, ent_coeff: 0, lr: 1e-3, log_std_init: -0.5}
    - {env: dmc/ball_in_cup-catch, nsteps_per_seg: 64, nminibatches: 4, ent_coeff: 0, lr: 7e-4, log_std_init: -0.7}
    - {env: dmc/reacher-easy}
