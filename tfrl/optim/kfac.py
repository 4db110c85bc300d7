"""Natural-gradient steps with K-FAC's curvature."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrl.core.data import Metrics, State
from tfrl.optim.curvature import Curvature
from tfrl.optim.objective import Objective


@dataclass
class KFAC:
    """With d = (F + damping·I)⁻¹·g, shrunk until α²·gᵀd is at most `largest_move` (Wu et al. 2017):

    m ← β·m + (1 − β)·d        θ ← θ − α·m
    """

    objective: Objective
    curvature: Curvature
    damping: float
    decay: float
    momentum: float
    period: int  # measurements between eigendecompositions
    largest_move: float

    def __post_init__(self) -> None:
        self._velocity = np.zeros(self.objective.parameters.size, np.float32)

    def measure(self, inputs: tuple[Any, ...], signs: np.ndarray) -> None:
        self.curvature.measure(inputs, signs, self.decay)
        count = self.curvature.measurements
        if count <= 2 or count % self.period == 0:  # the first step changes the curvature most
            self.curvature.decompose()

    def step(self, *inputs: Any, step_size: float) -> Metrics:
        gradient, metrics = self.objective.gradient(*inputs)
        direction = self.curvature.solve(gradient, self.damping)
        move = step_size**2 * float(np.einsum("i,i", gradient, direction))
        scale = math.sqrt(self.largest_move / max(move, self.largest_move))
        self._velocity = self.momentum * self._velocity + (1 - self.momentum) * scale * direction
        self.objective.parameters.write(self.objective.parameters.read() - step_size * self._velocity)
        return metrics | {"gradient_norm": float(np.linalg.norm(gradient))}

    def state(self) -> State:
        return {"velocity": self._velocity, "curvature": self.curvature.state()}

    def load_state(self, state: State) -> None:
        self._velocity = state["velocity"]
        self.curvature.load_state(state["curvature"])
