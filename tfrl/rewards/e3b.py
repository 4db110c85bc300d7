"""Exploration via elliptical episodic bonuses (Henaff et al. 2022).

Features φ learn to tell which action led from o to o′. The bonus is large in directions that the episode has not yet
taken:

    bonus = φ(o′)ᵀ·C⁻¹·φ(o′)          C = λ·I + Σ φ·φᵀ over the episode's observations so far
"""

import numpy as np

from tfrl.nets.steps import Steps
from tfrl.optim.objective import Terms
from tfrl.policies.actions import action_loss
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.networks import make_mlp
from tfrl.runtime.backend import tf

RIDGE = 0.1


class E3B(Bonus):
    def build(self) -> None:
        self.encoder = self.make_encoder()
        self.inverse = make_mlp(2 * self.feature_size, [self.feature_size], self.action_size)

    def loss(self, steps: Steps) -> Terms:
        guesses = self.inverse(tf.concat([self.encode(steps.inputs), self.encode(steps.next_inputs)], axis=-1))
        return {"loss": action_loss(self.action_space, guesses, steps.actions)}

    def reward(self, steps: Steps) -> np.ndarray:
        before, after = (self._features(each).astype(np.float64) for each in (steps.inputs, steps.next_inputs))
        bonuses = []
        for memory, first, features in zip(steps.memories, before, after, strict=True):
            if "inverse" not in memory:
                memory["inverse"] = np.eye(self.feature_size) / RIDGE
                _include(memory["inverse"], first)
            bonuses.append(_include(memory["inverse"], features))
        return np.array(bonuses)


def _include(inverse: np.ndarray, features: np.ndarray) -> float:
    """Turns C⁻¹ into (C + φ·φᵀ)⁻¹ by Sherman and Morrison's formula, and returns φᵀ·C⁻¹·φ."""
    solved = inverse @ features
    bonus = features @ solved
    inverse -= np.outer(solved, solved / (1 + bonus))
    return float(bonus)
