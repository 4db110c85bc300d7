"""A height field as a closed mesh: the terrain, walls down to the base, and a bottom.

The vertices are the terrain's, row by row, then the base's under each of those on the rim.
"""

import functools

import numpy as np
from numpy.typing import NDArray


def field_vertex_count(rows: int, columns: int) -> int:
    return rows * columns + len(_rim(rows, columns))


def field_faces(rows: int, columns: int) -> NDArray[np.int64]:
    """Returns [faces, 3]: anticlockwise from outside, and with each cell cut along the same diagonal as in GL."""
    grid, rim = np.arange(rows * columns).reshape(rows, columns), _rim(rows, columns)
    base = grid.size + np.arange(len(rim))
    next_rim, next_base = np.roll(rim, -1), np.roll(base, -1)
    ends = base[np.cumsum([0, columns - 1, rows - 1, columns - 1])]
    cells = [grid[1:, :-1], grid[:-1, :-1], grid[1:, 1:], grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:]]
    walls, bottom = [base, next_base, next_rim, base, next_rim, rim], ends[[0, 2, 1, 0, 3, 2]]
    return np.concatenate([np.stack(corners, axis=-1).reshape(-1, 3) for corners in (cells, walls, list(bottom))])


def place_field(heights: NDArray[np.float32], size: NDArray[np.float64], vertices: NDArray[np.float32]) -> None:
    """Sets the vertices from heights [rows, columns] and MuJoCo's size: half width, half length, height and base."""
    rows, columns = heights.shape
    half_width, half_length, height, base = size.astype(np.float32)
    terrain = vertices[: heights.size].reshape(rows, columns, 3)
    terrain[..., 0] = np.linspace(-half_width, half_width, columns, dtype=np.float32)
    terrain[..., 1] = np.linspace(-half_length, half_length, rows, dtype=np.float32)[:, None]
    terrain[..., 2] = heights * height
    vertices[heights.size :] = vertices[_rim(rows, columns)]
    vertices[heights.size :, 2] = -base


@functools.cache
def _rim(rows: int, columns: int) -> NDArray[np.int64]:
    """Returns the terrain's outermost vertices, anticlockwise from above."""
    grid = np.arange(rows * columns).reshape(rows, columns)
    return np.concatenate([grid[0, :-1], grid[:-1, -1], grid[-1, :0:-1], grid[:0:-1, 0]])
