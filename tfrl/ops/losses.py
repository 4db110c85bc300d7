"""Losses. Each returns one number per sample, [B], so that ranks with different numbers of samples average rightly."""

from tfrl.runtime.backend import tf, tfd

MAP_FLOOR = 0.01


def clipped_surrogate_loss(log_ratio: tf.Tensor, advantages: tf.Tensor, clip: tf.Tensor) -> tf.Tensor:
    """−min(ρ·A, clip(ρ, 1 − ε, 1 + ε)·A), where ρ = π(a|s) / π_old(a|s) (Schulman et al. 2017)."""
    ratio = tf.exp(log_ratio)
    return -tf.minimum(ratio * advantages, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantages)


def value_loss(values: tf.Tensor, returns: tf.Tensor) -> tf.Tensor:
    """(V − R)², summed over the S value heads of [B, S] inputs."""
    return tf.reduce_sum(tf.square(values - returns), axis=-1)


def huber_loss(errors: tf.Tensor) -> tf.Tensor:
    """e²/2 up to |e| = 1, and |e| − ½ beyond, for each entry."""
    within = tf.minimum(tf.abs(errors), 1.0)
    return within * (tf.abs(errors) - within / 2)


def clipped_value_loss(values: tf.Tensor, old_values: tf.Tensor, returns: tf.Tensor, clip: float) -> tf.Tensor:
    """max((V − R)², (V_old + clip(V − V_old, −ε, ε) − R)²), summed over the S value heads of [B, S] inputs."""
    clipped = old_values + tf.clip_by_value(values - old_values, -clip, clip)
    return tf.reduce_sum(tf.maximum(tf.square(values - returns), tf.square(clipped - returns)), axis=-1)


def approximate_kl(log_ratio: tf.Tensor) -> tf.Tensor:
    """ρ − 1 − log ρ: never negative, and its mean under π_old is KL(π_old ‖ π)."""
    return tf.math.expm1(log_ratio) - log_ratio


def diagonal_gaussian(mean: tf.Tensor, std: tf.Tensor) -> tfd.Distribution:
    """N(mean, diag(std²)) over the last axis of [B, D], so that log-probabilities and KLs sum over D."""
    return tfd.Independent(tfd.Normal(mean, std), 1)


def kl_from_standard_normal(mean: tf.Tensor, std: tf.Tensor) -> tf.Tensor:
    """KL(N(mean, diag(std²)) ‖ N(0, I)) = ½·Σ(μ² + σ² − 1 − log σ²)."""
    return tf.reduce_sum(tf.square(mean) + tf.square(std) - 1 - 2 * tf.math.log(std), axis=-1) / 2


def info_nce(queries: tf.Tensor, keys: tf.Tensor, bilinear: tf.Tensor, positives: tf.Tensor) -> tf.Tensor:
    """−log softmaxⱼ(qᵢᵀ·W·kⱼ) at j = positives[i] (van den Oord et al. 2018). Chance is log K.

    `queries` are [B, D], `keys` [K, D] and `bilinear` [D, D].
    """
    logits = tf.matmul(tf.matmul(queries, bilinear), keys, transpose_b=True)
    return tf.nn.sparse_softmax_cross_entropy_with_logits(positives, logits)


def cosine_info_nce(queries: tf.Tensor, keys: tf.Tensor, temperature: float) -> tf.Tensor:
    """The same with cosines around the keys' mean, over a temperature. Both are [B, D], and row i belongs to row i."""
    centre = tf.reduce_mean(keys, axis=0)
    queries, keys = (tf.math.l2_normalize(each - centre, axis=1) for each in (queries, keys))
    logits = tf.matmul(queries / temperature, keys, transpose_b=True)
    return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.range(tf.shape(logits)[0]), logits)


def spread(*images: tf.Tensor) -> tf.Tensor:
    """meanₖ log(meanₚ|h| / √meanₚ h²) of [B, P, K] maps: 0 for a flat map, and −½·log P for one with a single peak.

    Scaling a map changes nothing, until it nears the floor, where it counts as flat. Several images' maps are averaged.
    """
    means = tf.concat([tf.reduce_mean(tf.abs(maps), axis=1) for maps in images], axis=-1)
    squares = tf.concat([tf.reduce_mean(tf.square(maps), axis=1) for maps in images], axis=-1)
    return tf.reduce_mean(tf.math.log(means + MAP_FLOOR) - tf.math.log(squares + MAP_FLOOR**2) / 2, axis=-1)


def discriminator_loss(logits: tf.Tensor, is_expert: tf.Tensor, entropy_weight: float) -> tf.Tensor:
    """The cross-entropy of D = sigmoid(logit) against the labels, less D's weighted entropy (Ho and Ermon 2016)."""
    verdict = tfd.Bernoulli(logits=logits, dtype=tf.float32)
    return -verdict.log_prob(is_expert) - entropy_weight * verdict.entropy()


def td_loss(errors: tf.Tensor, huber: bool) -> tf.Tensor:
    """e²/2, or Huber's loss. With errors far above 1, that seeks the median target and overlooks rare endings."""
    return huber_loss(errors) if huber else tf.square(errors) / 2


def next_q_values(target: tf.Tensor, chooser: tf.Tensor) -> tf.Tensor:
    """Q_target(s′, argmaxₐ Q_chooser(s′, a)) for [..., A] values, without gradient (van Hasselt et al. 2016)."""
    return tf.stop_gradient(values_of(target, tf.argmax(chooser, axis=-1)))


def values_of(values: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Q(s, a) from [..., A] values and [...] indices."""
    return tf.reduce_sum(values * tf.one_hot(actions, values.shape[-1]), axis=-1)
