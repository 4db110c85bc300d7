# TRPO on Pendulum, exploring with gSDE.
algo: trpo
env: Pendulum-v1
num_timesteps: 98_304
timesteps_per_batch: 2048
max_kl: 0.02
cg_damping: 0.1  # with less, one step can undo the swing-up, which few states of a late batch constrain
gamma: 0.95
lambda: 0.95
vf_stepsize: 1e-3
vf_iters: 15
use_sde: true
log_std_init: -1.2
norm_obs: false  # running statistics would shift under the policy once it balances
