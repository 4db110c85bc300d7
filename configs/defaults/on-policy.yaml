# Defaults of the algorithms that learn from fresh rollouts.
rollout images: {warmup_steps: 10_000}
rollout dmc pixels: {encoder: patches, warmup_steps: 2048, lr_schedule: linear}
gsde: {log_std_init: -2}  # its sd is for each feature, and they add up

ppo pixels: {curiosity: db}

trpo: {lambda: 0.98, shared_torso: false}
trpo state: {lambda: 0.95, cg_damping: 0.1, vf_stepsize: 1e-3, vf_iters: 10}
trpo dmc pixels:  # the main job, with TRPO
  num_timesteps: 768_000
  total_frames: 8000
  encoder: keypoints
  shared_torso: true
  aux_losses: [inverse]
  curiosity: rdb
  rdb_features: policy
  db_hidden_size: 64
  curiosity_lr: 0.002
  int_coeff: 0.03
  center_bonus: true
  lambda: 0.6
  max_kl: 0.025
  cg_damping: 1
  vf_stepsize: 1e-3

acktr: {encoder: nature, timesteps_per_batch: 2500, lambda: 0.97, max_kl: 0.002, vf_stepsize: 0.03, vf_iters: 25}
acktr images: {warmup_steps: 10_000}
acktr pixels: {vf_iters: 4, kfac_period: 10}

a2c: {nsteps_per_seg: 5, nsegs_per_env: 25, lambda: 1, norm_adv: false, lr: 7e-4, ent_coeff: 0.01}
monte_carlo: {nsteps_per_seg: 32, norm_adv: true}  # REINFORCE
a3c: {nsteps_per_seg: 16, nsegs_per_env: 32, lambda: 1, norm_adv: false, lr: 7e-4, ent_coeff: 0.05}
