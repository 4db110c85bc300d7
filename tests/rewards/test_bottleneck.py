import dataclasses

import numpy as np
import pytest
from scipy import special, stats

from tests.parts import first_batch, small, transitions
from tests.toys import Matching
from tfrl.core.data import flat
from tfrl.optim.flat import FlatVariables


def bottleneck_and_segment(actions="box", **settings):
    agent = small("PPO", lambda: Matching("image", actions), **settings)
    model, batch = first_batch(agent)
    return agent, model.reward_models["db"], batch.segment


@pytest.mark.parametrize("actions", ["box", "discrete"])
def test_the_loss_and_the_bonus_equal_their_formulas(actions):
    weights = {"loss_kl_weight": 0.3, "loss_l2_weight": 0.2, "loss_nce_weight": 0.7}
    agent, db, segment = bottleneck_and_segment(actions, curiosity_minibatches=1, **weights)
    observations, executed, next_observations = transitions(segment)
    read = agent._model.reader
    noise = flat(
        segment.key.per_env("db noise", lambda random: random.standard_normal((segment.steps, 24), np.float32))
    )

    as_input = executed if actions == "box" else np.eye(3, dtype=np.float32)[executed - 2]
    mean, std = (each.numpy() for each in db.posterior([db.encoder(read([observations])).numpy(), as_input]))
    kl = 0.5 * (mean**2 + std**2 - 1 - 2 * np.log(std)).sum(1)
    features = db.momentum_encoder(read([next_observations])).numpy()
    targets = (features - features.mean(0)) / features.std(0)
    predicted_mean, predicted_std = (each.numpy() for each in db.predictor(mean + std * noise[:, :8]))
    nll = -stats.norm(predicted_mean, predicted_std).logpdf(targets).sum(1)
    queries = db.projection(predicted_mean + predicted_std * noise[:, 8:]).numpy()
    logits = queries @ db.bilinear.matrix.numpy() @ db.momentum_projection(targets).numpy().T
    nce = special.logsumexp(logits, axis=1) - logits.diagonal()

    np.testing.assert_allclose(agent.bonus(observations, executed, next_observations), kl, rtol=1e-4)
    expected = {"kl": kl, "nll": nll, "nce": nce, "loss": 0.3 * kl + 0.2 * nll + 0.7 * nce}
    expected |= {"nce_chance": np.log(segment.size), "feature_variance": features.var(0)}
    metrics = db.update(segment)
    for name, values in expected.items():
        assert metrics[name] == pytest.approx(np.mean(values), rel=1e-4), name


def test_momentum_networks_start_as_copies_and_move_once_an_epoch():
    _, db, segment = bottleneck_and_segment(momentum_tau=0.25, curiosity_minibatches=3)  # uneven minibatches, too
    online = FlatVariables(db.encoder.variables + db.projection.variables)
    momentum = FlatVariables(db.momentum_encoder.variables + db.momentum_projection.variables)
    start = online.read()
    np.testing.assert_array_equal(momentum.read(), start)
    db.update(segment)
    assert np.abs(online.read() - start).max() > 1e-4
    np.testing.assert_allclose(momentum.read(), 0.75 * start + 0.25 * online.read(), atol=1e-6)


def test_augmentation_changes_training_but_not_the_bonus():
    (plain, plain_db, segment), (shifted, shifted_db, _) = (bottleneck_and_segment(aug=aug) for aug in (False, True))
    np.testing.assert_array_equal(plain.bonus(*transitions(segment)), shifted.bonus(*transitions(segment)))
    assert plain_db.update(segment)["nll"] != shifted_db.update(segment)["nll"]


@pytest.mark.parametrize("kl_weight", [0.02, 50.0])
def test_it_learns_dynamics_or_warns_that_it_has_collapsed(caplog, kl_weight):
    agent = small("PPO", "Pendulum-v1", curiosity="db", curiosity_lr=5e-3, loss_kl_weight=kl_weight, loss_nce_weight=1)
    model, batch = first_batch(agent)
    for iteration in range(60):
        key = dataclasses.replace(batch.segment.key, iteration=iteration)
        metrics = model.reward_models["db"].update(dataclasses.replace(batch.segment, key=key))
    has_learned = metrics["kl"] > 1 and metrics["nce"] < metrics["nce_chance"] - 1
    assert has_learned == (kl_weight < 1)
    assert caplog.text.count("has collapsed") == (0 if has_learned else 1)
