"""Arithmetic on one lane. Vectors are tuples, which live in registers.

Numbers are named float32 constants because a plain literal would promote a whole expression to double precision.
"""

from typing import Any

import numpy as np

from tfrl.runtime.kernels import kernel

Real = Any  # A float32, whose arithmetic NumPy's type hints cannot follow.
Vector = tuple[Real, Real, Real]
Matrix = tuple[Vector, Vector, Vector]

ZERO: Real = np.float32(0)
HALF: Real = np.float32(0.5)
ONE: Real = np.float32(1)
TWO: Real = np.float32(2)
TINY: Real = np.float32(1e-20)
MISS: Real = np.float32(1e30)

_LOG2_SERIES = tuple(np.float32(2 / np.log(2) / order) for order in (1, 3, 5))
_EXP2_SERIES = tuple(np.float32(np.log(2) ** order / factorial) for order, factorial in ((1, 1), (2, 2), (3, 6)))
_BITS_OF_ROOT_HALF = np.float32(np.sqrt(0.5)).view(np.int32)
_LEAST_EXPONENT = np.float32(-30)


@kernel
def vector(array: np.ndarray) -> Vector:
    return array[0], array[1], array[2]


@kernel
def point_at(points: np.ndarray, index: int) -> Vector:
    """Reads one vector from [n, 3]."""
    return points[index, 0], points[index, 1], points[index, 2]


@kernel
def matrix(array: np.ndarray) -> Matrix:
    return (
        (array[0, 0], array[0, 1], array[0, 2]),
        (array[1, 0], array[1, 1], array[1, 2]),
        (array[2, 0], array[2, 1], array[2, 2]),
    )


@kernel
def assign(array: np.ndarray, value: Vector) -> None:
    array[0], array[1], array[2] = value


@kernel
def load(lanes: np.ndarray, lane: int) -> Vector:
    """Reads one vector from [3, LANES]."""
    return lanes[0, lane], lanes[1, lane], lanes[2, lane]


@kernel
def store(lanes: np.ndarray, lane: int, value: Vector) -> None:
    """Writes one vector to [3, LANES]."""
    lanes[0, lane], lanes[1, lane], lanes[2, lane] = value


@kernel
def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@kernel
def scale(a: Vector, factor: Real) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def advance(a: Vector, b: Vector, factor: Real) -> Vector:
    """Returns a + factor · b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def normalise(a: Vector) -> Vector:
    return scale(a, ONE / np.sqrt(dot(a, a) + TINY))


@kernel
def reflect(a: Vector, normal: Vector) -> Vector:
    """Returns a − 2 (a·n) n."""
    return advance(a, normal, -TWO * dot(a, normal))


@kernel
def transform(rows: Matrix, a: Vector) -> Vector:
    """Returns M a."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@kernel
def combine(rows: Matrix, a: Vector) -> Vector:
    """Returns Mᵀ a."""
    return advance(advance(scale(rows[0], a[0]), rows[1], a[1]), rows[2], a[2])


@kernel
def least(a: Real, b: Real) -> Real:
    """Returns the smaller number in one instruction; `min` spends three on its rules for NaN."""
    return a if a < b else b


@kernel
def greatest(a: Real, b: Real) -> Real:
    return a if a > b else b


@kernel
def clamp(value: Real, low: Real, high: Real) -> Real:
    return least(greatest(value, low), high)


@kernel
def saturate(colour: Vector) -> Vector:
    return least(colour[0], ONE), least(colour[1], ONE), least(colour[2], ONE)


@kernel
def unpack(pixel: Real) -> Vector:
    """Returns red, green and blue, from 0 to 255, from the three low bytes of a word."""
    red, green, blue = np.int32(pixel & 255), np.int32(pixel >> 8 & 255), np.int32(pixel >> 16 & 255)
    return np.float32(red), np.float32(green), np.float32(blue)


@kernel
def log2(x: Real) -> Real:
    """Returns log₂ x to 1e-5, for x > 0, without the library call that would stop a loop from being vectorised.

    With x = 2ᵉ m and m in [√½, √2): log₂ x = e + 2 artanh(z) / ln 2, where z = (m − 1) / (m + 1).
    """
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - _BITS_OF_ROOT_HALF) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (mantissa - ONE) / (mantissa + ONE)
    return np.float32(np.int32(exponent)) + z * (_LOG2_SERIES[0] + z * z * (_LOG2_SERIES[1] + z * z * _LOG2_SERIES[2]))


@kernel
def power(base: Real, exponent: Real) -> Real:
    """Returns max(base, 0) ** exponent to 1e-3, for base ≤ 1, as 2ⁿ · 2ᶠ with a whole n and |f| ≤ ½."""
    logarithm = greatest(exponent * log2(greatest(base, TINY)), _LEAST_EXPONENT)
    whole = np.floor(logarithm + HALF)
    rest = logarithm - whole
    series = ONE + rest * (_EXP2_SERIES[0] + rest * (_EXP2_SERIES[1] + rest * _EXP2_SERIES[2]))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
