"""Returns and advantages. Arrays are [T steps, N envs]."""

import numpy as np


def generalized_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    ended: np.ndarray,
    discount: float,
    lam: float,
) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al. 2016), with time limits as in Pardo et al. 2018.

        δₜ = rₜ + γ·(1 − terminatedₜ)·V(s′ₜ) − V(sₜ)
        Aₜ = δₜ + γλ·(1 − endedₜ)·Aₜ₊₁

    `next_values` are those of the observations that the steps really led to. So a time limit still bootstraps, and
    either kind of ending cuts the trace.
    """
    errors = rewards + discount * np.where(terminated, 0.0, next_values) - values
    decays = np.where(ended, 0.0, discount * lam)
    advantages = np.empty_like(errors)
    following = np.zeros_like(errors[0])
    for t in reversed(range(len(errors))):
        advantages[t] = following = errors[t] + decays[t] * following
    return advantages


def running_sums(
    rewards: np.ndarray, ended: np.ndarray, discount: float, carried: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sₜ = rₜ + γ·(1 − endedₜ₋₁)·Sₜ₋₁, starting from `carried` [N]. Returns S and what to carry to the next call."""
    sums = np.empty(rewards.shape)
    for t in range(len(rewards)):
        sums[t] = rewards[t] + discount * carried
        carried = np.where(ended[t], 0.0, sums[t])
    return sums, carried


def episode_returns(rewards: np.ndarray, is_playing: np.ndarray, discount: float) -> np.ndarray:
    """Gₜ = Σₖ γᵏ·rₜ₊ₖ to the end of each environment's first episode, during which `is_playing` holds; 0 after it."""
    zero, never = np.zeros(rewards.shape), np.zeros(rewards.shape, bool)
    return generalized_advantages(rewards * is_playing, zero, zero, never, never, discount, lam=1.0)


def leave_one_out(returns: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean return of the *other* episodes from the same step, which no action of this one can bias (Kool et al.
    2019). `totals` and `counts`, [T], are over all episodes that reach a step. An episode that is alone gets 0."""
    return (totals[:, None] - returns) / np.maximum(counts[:, None] - 1, 1)
