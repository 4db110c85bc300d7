"""What a loss reads. A learner fills the fields that it needs with arrays, and its loss gets them as tensors."""

from typing import Any, NamedTuple


class Minibatch(NamedTuple):
    """B steps of a fresh rollout."""

    inputs: Any  # the observations, as the reader's arrays
    actions: Any = ()
    old_log_probs: Any = ()  # of those actions, under the policy that took them
    old_values: Any = ()
    old_parameters: Any = ()  # of the action distribution that is to be stayed near
    advantages: Any = ()
    returns: Any = ()  # [B, S], for each stream of rewards
    weights: Any = ()
    carries: Any = ()
    auxiliary: Any = ()  # the fields that each auxiliary loss reads


class Replayed(NamedTuple):
    """B steps from a replay. A target is `returns` + `discounts` · the value of `next_inputs`."""

    inputs: Any
    actions: Any  # as the policy chose them: an index, or entries within ±1
    returns: Any  # the discounted sum of up to `n_step` rewards
    discounts: Any  # γ to the power of those steps, or 0 after a termination
    next_inputs: Any
    weights: Any  # which correct for priorities
    noise: Any = ()  # [B, noise_draws, action entries], standard normal
    window: Any = ()  # a `Window`, for a learner with a `horizon`
    auxiliary: Any = ()


class Encoded(tuple):
    """The reader's arrays with what the encoder made of them, so that several losses share one pass."""

    features: Any = None
    maps: Any = ()  # the first layer's output for each image, [B, places, channels]
