"""Every algorithm, and the traits that it shares with its relatives.

rollout          learns from fresh segments, so any bonus works under it
policy_gradient  has a distribution over actions, and a critic
natural          takes one large step for each batch
asynchronous     ranks send their work to rank 0, and do not wait for each other
"""

FAMILIES = {
    "ppo": {"rollout", "policy_gradient"},
    "trpo": {"rollout", "policy_gradient", "natural"},
    "gail": set(),  # and those of its `gail_learner`
    "a2c": {"rollout", "policy_gradient"},
    "acktr": {"rollout", "policy_gradient", "natural"},
    "a3c": {"rollout", "policy_gradient", "asynchronous"},
    "option_ppo": {"rollout", "policy_gradient"},
}
