# As robust, but a teacher that sees the simulator's state shows the policy what to do. The policy sees only pixels.
config: robust
aux_losses: [teacher, sparsity]
aux_coeff: 4
privileged: [states]
teacher_steps: 700_000
num_timesteps: 500_000
weight_decay: 0.1
by_env:
  dmc/walker-*: {teacher_steps: 500_000, num_timesteps: 250_000}
