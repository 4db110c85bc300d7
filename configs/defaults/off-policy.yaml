# Defaults of the algorithms that learn action values.
off_policy: {activation: relu}
off_policy state: {lr: 1e-3}
off_policy images: {warmup_steps: 2000}
off_policy images atari|off_policy images gym: {norm_obs: false}
off_policy pixels: {replay_ratio: 0.5}
off_policy dmc pixels: {n_step: 3}
off_policy atari: {clip_rewards: true, life_loss_ends: true, optimizer: rmsprop}

control: {hidden_sizes: [256, 256], nsteps_per_seg: 1, batch_size: 256, tau: 0.01, max_grad_norm: null}
control state: {buffer_size: 1_000_000}
control pixels: {batch_size: 64}
sac dmc: {initial_temperature: 0.1}

dbac:
  hidden_sizes: [128, 128]
  feature_size: 64
  nsteps_per_seg: 1
  batch_size: 128
  n_step: 3
  tau: 0.04
  lr: 3e-3
  lr_schedule: linear
  max_grad_norm: null
  replay_ratio: 0.25
  buffer_size: 200_000
  curiosity: db
  int_coeff: 0.02
dbac dmc pixels:
  image_size: 64
  encoder: keypoints
  encoder_size: 32
  conv_channels: [32, 64, 64]
  random_shift: 1
  weight_decay: 0.1

q: {n_step: 3, replay_ratio: 0.25, target_period: 250, max_grad_norm: 10}
q state: {n_step: 5}
dqn: {nsteps_per_seg: 4, batch_size: 64}
dqn state: {lr_schedule: linear, center_values: true, epsilon_hold: 8}
dqn pixels: {batch_size: 32}
dqn atari: {huber: true}
async_q: {nsteps_per_seg: 20, n_step: 3, target_period: 10, max_grad_norm: null}
actors: {nsteps_per_seg: 16, queue_size: 2, buffer_size: 500_000, replay_ratio: 0.0625, prioritized: true}
actors atari: {lr: 6.25e-5, learning_starts: 50_000}
apex: {n_step: 3, batch_size: 128, target_period: 25}
r2d2: {n_step: 5, batch_size: 32, lstm_size: 64, sequence_length: 10}
r2d2 images: {lstm_size: 256}
q pixels: {target_period: 1000}

dqn goals|control goals|dbac goals:
  her: true
  n_step: 1
  center_values: false
  epsilon_hold: 1
  action_penalty: 0.1
  random_actions: 0.3
