# Plain PPO on cartpole swing-up from pixels, with the stock floor and sky.
config: default
img_source: none
curiosity: none
gamma: 0.9
num_timesteps: 289_792  # with the warm-up, under 300,000
num_envs: 8
nsteps_per_seg: 128
stagger: false
foreground: none
encoder: nature
aux_losses: []
weight_decay: 0
warmup_steps: 10_000
nepochs: 4
lr: 5e-4
