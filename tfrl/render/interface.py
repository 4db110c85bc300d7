"""What both renderers promise."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Indices = Sequence[int] | NDArray[np.integer]
Pictures = NDArray[np.uint8]


class Renderer(Protocol):
    """Draws a batch of simulations of one task. A picture depends only on the current model and data."""

    name: str

    def render(self, indices: Indices, backgrounds: Pictures | None = None) -> Pictures:
        """Returns pictures [len(indices), H, W, 3].

        `backgrounds`, [len(indices), H, W, 3 or 1], shows wherever scenery is replaced; without it, black does.
        """

    def mask(self, indices: Indices) -> NDArray[np.bool_]:
        """Returns [len(indices), H, W]: whether a pixel's centre shows a shape, as against sky or replaced scenery."""

    def depth(self, indices: Indices) -> NDArray[np.float32]:
        """Returns [len(indices), H, W]: metres along the camera's axis to the nearest opaque shape, or infinity."""

    def close(self) -> None:
        """Frees what the renderer holds. Closing twice is harmless."""


def check_backgrounds(backgrounds: Pictures, count: int, height: int, width: int) -> None:
    """Raises ValueError unless `backgrounds` is uint8 [count, height, width, 3 or 1]."""
    if backgrounds.dtype != np.uint8 or backgrounds.shape not in ((count, height, width, 3), (count, height, width, 1)):
        raise ValueError(
            f"backgrounds must be uint8 [{count}, {height}, {width}, 3 or 1], "
            f"not {backgrounds.dtype} {list(backgrounds.shape)}"
        )
