"""Every algorithm, and the tags that it shares with its relatives.

rollout          learns from fresh segments, so any bonus works under it
policy_gradient  has a distribution over actions, and a critic
natural          takes one large step for each batch
off_policy       learns action values, against a lagging copy of its network
replay           keeps past steps, and learns from samples of them
q                takes the best of a list of actions
control          has an actor that climbs its critic, for continuous actions
asynchronous     ranks work with weights a few steps old, and send the result to rank 0
actors           of several ranks, rank 0 only learns and the others only act
"""

FAMILIES = {
    "ppo": {"rollout", "policy_gradient"},
    "trpo": {"rollout", "policy_gradient", "natural"},
    "gail": set(),  # and those of its `gail_learner`
    "a2c": {"rollout", "policy_gradient"},
    "acktr": {"rollout", "policy_gradient", "natural"},
    "a3c": {"rollout", "policy_gradient", "asynchronous"},
    "option_ppo": {"rollout", "policy_gradient"},
    "dqn": {"off_policy", "replay", "q"},
    "async_q": {"off_policy", "q", "asynchronous"},
    "apex": {"off_policy", "replay", "q", "asynchronous", "actors"},
    "r2d2": {"off_policy", "replay", "q", "asynchronous", "actors"},
    "ddpg": {"off_policy", "replay", "control"},
    "sac": {"off_policy", "replay", "control"},
}
