"""A small U-Net (Ronneberger et al. 2015) that segments one frame.

It reads patches, and beside each pixel a learned embedding of its colour. The embedding makes the mask sharp where the
body has the colours that it had in training. The convolutions, whose widest view is about 70 pixels, find it by its
shape when it has not, and tell a limb from video of the same colour.
"""

import numpy as np

from tfrl.runtime.backend import keras, tf

WIDTH = 32  # channels of every hidden layer
PATCH = 4  # pixels along each side
LEVELS = 32  # of each channel, which the embedding tells apart
EMBEDDING_GAIN = 8.0  # an entry seldom gets a gradient, so it has to move further
FIRST_LOGIT = -3.0  # since most pixels are background
_COLOR_VARIANCES = (2.0, 0.15, 0.06)  # of brightness and two opponent colours in video, in units of 64 grey levels
_LEAST_VARIANCE = 0.02


class UNet(keras.Layer):
    """From colour frames of 0 to 255 to each pixel's logit, [B, H, W, 1]."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self._height, self._width, self.grid = height, width, (-(-height // PATCH), -(-width // PATCH))
        self.embedding = self.add_weight(shape=(LEVELS**3,), initializer="zeros")
        self.of_patches = _patch_network(*self.grid)
        self.built = True

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        frames = tf.pad(frames, [[0, 0], [0, -self._height % PATCH], [0, -self._width % PATCH], [0, 0]])
        patches = tf.nn.space_to_depth(frames, PATCH)
        levels = tf.floor(tf.reshape(patches, [-1, 3]) / (256 / LEVELS))
        codes = tf.cast(tf.matmul(levels, [[LEVELS**2.0], [float(LEVELS)], [1.0]]), tf.int32)
        embedded = tf.gather(self.embedding, tf.reshape(codes, [-1, *self.grid, PATCH**2]))
        return tf.nn.depth_to_space(self.of_patches([patches, embedded]), PATCH)[:, : self._height, : self._width]


def _patch_network(rows: int, columns: int) -> keras.Model:
    """From each patch's pixels and their embeddings to their logits."""

    def convolved(maps: tf.Tensor, size: int, stride: int = 1) -> tf.Tensor:
        return keras.layers.Conv2D(WIDTH, size, stride, "same", activation="relu")(maps)

    def joined(fine: tf.Tensor, coarse: tf.Tensor) -> tf.Tensor:
        return fine + keras.ops.image.resize(coarse, fine.shape[1:3], "nearest")

    def head(maps: tf.Tensor, bias: float) -> tf.Tensor:
        return keras.layers.Conv2D(PATCH**2, 1, bias_initializer=keras.initializers.Constant(bias))(maps)

    patches, embedded = (keras.Input((rows, columns, depth * PATCH**2)) for depth in (3, 1))
    scores = 3 * keras.ops.sigmoid(EMBEDDING_GAIN * embedded - 4)  # near 0 for any colour that was seldom seen
    fine = WhitenedPatches()(patches) + keras.layers.Conv2D(WIDTH, 1)(scores)
    fine += convolved(fine, 3)
    middle = convolved(fine, 2, 2)
    coarse = convolved(convolved(middle, 3, 2), 3)
    hidden = convolved(joined(fine, convolved(joined(middle, coarse), 3)), 1)
    return keras.Model([patches, embedded], head(hidden, FIRST_LOGIT) + head(hidden, 1.0) * scores)


class WhitenedPatches(keras.Layer):
    """A dense layer on whitened patches, which finds hue and fine detail in far fewer gradient steps than a plain one.

    Centring and whitening are linear, so they are applied to the kernel instead of to every pixel.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self._kernel = self.add_weight(shape=(shape[-1], WIDTH))
        self._bias = self.add_weight(shape=(WIDTH,), initializer="zeros")

    def call(self, patches: tf.Tensor) -> tf.Tensor:
        kernel = tf.matmul(_whitening() / 64, self._kernel)
        maps = tf.nn.conv2d(patches, kernel[None, None], 1, "VALID")
        return tf.nn.relu(tf.nn.bias_add(maps, self._bias - 128 * tf.reduce_sum(kernel, axis=0)))


def _whitening() -> np.ndarray:
    """The DCT nearly decorrelates a patch of a natural picture, and the variance falls as a power of the frequency."""
    rows, colors = (_cosines(size) for size in (PATCH, 3))
    squares = np.add.outer(*[np.arange(PATCH) ** 2] * 2)
    variances = np.outer((0.15 + squares) ** -1.5, _COLOR_VARIANCES).ravel()
    return (np.kron(np.kron(rows, rows), colors) / np.sqrt(variances + _LEAST_VARIANCE)).astype(np.float32)


def _cosines(size: int) -> np.ndarray:
    """The orthonormal basis of the DCT, as columns."""
    columns = np.cos(np.pi * np.outer(np.arange(size) + 0.5, np.arange(size)) / size)
    return columns / np.linalg.norm(columns, axis=0)
