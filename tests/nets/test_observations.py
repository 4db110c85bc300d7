import numpy as np
from gymnasium import spaces

from tfrl.envs import pack_observation
from tfrl.nets.observations import ObservationReader
from tfrl.world import SoloWorld

SPACE = spaces.Dict(
    picture=spaces.Box(0, 255, (8, 8, 2), np.uint8),
    inner=spaces.Dict(place=spaces.Box(50.0, 60.0, (3,)), room=spaces.Discrete(3, start=4)),
)


def test_vectors_get_an_sd_each_images_one_in_all_and_categories_are_one_hot():
    SPACE.seed(0)
    batch = pack_observation(SPACE, [SPACE.sample() for _ in range(40)])
    reader = ObservationReader(SPACE, "auto", standardized=True)
    reader.measure([batch[:15], batch[15:]], SoloWorld(), images=True)
    place, room, picture = reader(reader.arrays(batch))
    raw = batch["inner"]["place"]
    np.testing.assert_allclose(place, (raw - raw.mean(0)) / raw.std(0), atol=1e-4)
    np.testing.assert_array_equal(room, np.eye(3)[batch["inner"]["room"] - 4])
    raw = batch["picture"]
    np.testing.assert_allclose(picture, (raw - raw.mean(0)) / raw.std(0).mean(), atol=1e-5)

    reader.measure([batch[:3]], SoloWorld(), images=False)
    later = reader(reader.arrays(batch))
    np.testing.assert_array_equal(later[2], picture)
    assert not np.array_equal(later[0], place)


def test_observations_that_never_varied_do_not_blow_up():
    for space in (SPACE["picture"], SPACE["inner"]["place"]):
        reader = ObservationReader(space, "auto", standardized=True)
        reader.measure([np.stack([space.low] * 4)], SoloWorld(), images=True)
        assert np.abs(reader(reader.arrays(space.high[None]))[0]).max() <= 255


def test_whitening_decorrelates_channels_but_amplifies_at_most_tenfold():
    random = np.random.default_rng(0)
    grey, tint, scenery = (
        random.normal(0, 20, (300, 8, 8, 1)),
        random.normal(0, 8, (300, 8, 8, 1)),
        random.normal(128, 10, (8, 8, 3)),
    )
    images = (scenery + grey + tint * [1, 0, -1]).round().clip(0, 255).astype(np.uint8)
    reader = ObservationReader(spaces.Box(0, 255, (8, 8, 3), np.uint8), "auto", standardized=True, whitened=True)
    reader.measure(np.split(images, 3), SoloWorld(), images=True)
    before = np.linalg.eigvalsh(np.cov((images - images.mean(0)).reshape(-1, 3).T))
    after = np.linalg.eigvalsh(np.cov(reader(reader.arrays(images))[0].numpy().reshape(-1, 3).T))
    np.testing.assert_allclose(after, before / (before + before.mean() / 100), atol=1e-3)
    assert after[1] > 0.95
