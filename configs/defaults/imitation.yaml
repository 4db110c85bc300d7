# Defaults of GAIL, on top of those of its learner. Its discriminator compares whole frames with the expert's.
gail: {ext_coeff: 0, curiosity: none, foreground: none}
