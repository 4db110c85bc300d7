import numpy as np
import pytest
from gymnasium import spaces
from scipy import special, stats

from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError
from tfrl.policies.actor_critic import make_head
from tfrl.runtime.backend import tf

BOX = spaces.Box(np.float32([-2, 0]), np.float32([2, 1]))
FEATURES = np.float32([[0.5, -1.0, 2.0]])
DRAWS = 40_000
GAUSSIANS = [
    {},
    {"action_std": "state"},
    {"action_std": "fixed", "log_std_init": -1.0},
    {"use_sde": True},
    {"use_sde": True, "full_std": False, "use_expln": True, "learn_features": True},
]


def random_head(space, **settings):
    head = make_head(space, PolicySettings(**settings))
    head.build(FEATURES.shape)
    random = np.random.default_rng(0)
    for variable in head.trainable_variables:
        variable.assign(0.4 * random.normal(size=variable.shape))
    return head


def draw(head):
    """Many samples for one observation, with the parameters for each."""
    features = tf.constant(FEATURES.repeat(DRAWS, 0))
    parameters = head(features)
    return parameters, head.sample(features, parameters, head.noise(np.random.default_rng(1), DRAWS))


@pytest.mark.parametrize("settings", GAUSSIANS, ids=str)
def test_gaussian_samples_follow_the_density_that_scores_them(settings):
    head = random_head(BOX, **settings)
    parameters, samples = draw(head)
    mean, std = (part.numpy()[0] for part in head.summary(parameters))
    np.testing.assert_allclose((samples.numpy().mean(0) - mean) / std, 0, atol=0.02)
    np.testing.assert_allclose(samples.numpy().std(0), std, rtol=0.02)
    np.testing.assert_allclose(
        head.log_prob(parameters, samples), stats.norm(mean, std).logpdf(samples).sum(1), atol=1e-4
    )
    np.testing.assert_allclose(head.entropy(parameters)[0], stats.norm(mean, std).entropy().sum(), rtol=1e-5)
    np.testing.assert_array_equal(head.to_env(samples), np.clip(samples, BOX.low, BOX.high))


def test_a_fixed_sd_is_not_trained():
    head = random_head(BOX, action_std="fixed", log_std_init=-1.0)
    np.testing.assert_allclose(head.summary(head(FEATURES))[1], np.exp(-1), rtol=1e-6)


@pytest.mark.parametrize("learn_features", [False, True])
def test_gsde_trains_features_through_its_variance_only_if_asked(learn_features):
    head, features = random_head(BOX, use_sde=True, learn_features=learn_features), tf.Variable(FEATURES)
    with tf.GradientTape() as tape:
        entropy = head.entropy(head(features))
    assert tape.gradient(entropy, features).numpy().any() == learn_features


def test_expln_grows_logarithmically_above_one():
    head = random_head(BOX, use_sde=True, use_expln=True)
    head._log_std.assign(np.full((3, 2), 3.0))
    np.testing.assert_allclose(head.summary(head(FEATURES))[1], (1 + np.log(4)) * np.linalg.norm(FEATURES), rtol=1e-5)


@pytest.mark.parametrize("use_sde", [False, True])
def test_squashed_densities_and_entropy_are_those_of_the_executed_action(use_sde):
    head = random_head(BOX, squash_output=True, use_sde=use_sde)
    parameters, samples = draw(head)
    mean, std = (part.numpy()[0] for part in head.summary(parameters))
    slopes = (BOX.high - BOX.low) / 2 / np.cosh(samples.numpy().astype(float)) ** 2
    expected = (stats.norm(mean, std).logpdf(samples) - np.log(slopes)).sum(1)
    np.testing.assert_allclose(head.log_prob(parameters, samples), expected, atol=1e-4)
    assert head.entropy(parameters[:1]).numpy()[0] == pytest.approx(-expected.mean(), abs=0.03)
    moderate = samples.numpy()[np.abs(samples).max(1) < 3]
    np.testing.assert_allclose(head.from_env(head.to_env(moderate).numpy()), moderate, atol=1e-3)


@pytest.mark.parametrize("squash", [False, True])
def test_log_probabilities_and_gradients_are_finite_at_the_bounds(squash):
    head = random_head(BOX, squash_output=squash)
    actions = np.concatenate([head.from_env(np.stack([BOX.low, BOX.high])), np.float32([[-80, 80]])])
    with tf.GradientTape() as tape:
        log_probs = head.log_prob(head(FEATURES.repeat(3, 0)), actions)
    assert np.isfinite(log_probs).all()
    assert all(np.isfinite(gradient).all() for gradient in tape.gradient(log_probs, head.trainable_variables))
    assert all(action in BOX for action in head.to_env(actions).numpy())


def test_unbounded_actions_cannot_be_squashed():
    with pytest.raises(InputError, match="finite range"):
        random_head(spaces.Box(-np.inf, np.inf, (1,)), squash_output=True)


@pytest.mark.parametrize(
    "space", [spaces.Discrete(4, start=-1), spaces.MultiDiscrete([2, 4, 3], start=[0, 5, -1])], ids=str
)
def test_categorical_heads_match_scipy(space):
    head = random_head(space)
    parameters, samples = draw(head)
    cuts = np.cumsum(space.nvec)[:-1] if isinstance(space, spaces.MultiDiscrete) else []
    choices, others = (
        [special.softmax(part) for part in np.split(sign * parameters.numpy()[0], cuts)] for sign in (1, -1)
    )
    for probabilities, column in zip(choices, samples.numpy().T, strict=True):
        np.testing.assert_allclose(np.bincount(column) / DRAWS, probabilities, atol=0.01)
    expected = sum(
        np.log(probabilities[column]) for probabilities, column in zip(choices, samples.numpy().T, strict=True)
    )
    np.testing.assert_allclose(head.log_prob(parameters, samples), expected, atol=1e-5)
    assert head.entropy(parameters).numpy()[0] == pytest.approx(sum(map(stats.entropy, choices)), rel=1e-5)
    assert head.kl(parameters, -parameters).numpy()[0] == pytest.approx(
        sum(map(stats.entropy, choices, others)), rel=1e-5
    )
    executed = head.to_env(samples[:50]).numpy()
    assert all(action in space for action in executed)
    np.testing.assert_array_equal(head.from_env(executed), samples[:50])


def test_the_bernoulli_head_matches_scipy():
    head = random_head(spaces.MultiBinary(3))
    parameters, samples = draw(head)
    switches = stats.bernoulli(special.expit(parameters.numpy()[0]))
    np.testing.assert_allclose(samples.numpy().mean(0), switches.mean(), atol=0.01)
    np.testing.assert_allclose(head.log_prob(parameters, samples), switches.logpmf(samples).sum(1), atol=1e-5)
    assert head.entropy(parameters).numpy()[0] == pytest.approx(switches.entropy().sum(), rel=1e-5)
