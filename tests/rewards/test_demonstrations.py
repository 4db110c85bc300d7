import sys
import warnings

import cv2
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tfrl.core.errors import InputError
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations

SEEN, CHOICE = spaces.Box(-np.inf, np.inf, (3,)), spaces.Discrete(2)
OBSERVATIONS, ACTIONS = np.arange(18.0).reshape(6, 3), np.array([0, 1, 1, 0, 1, 0])
FLAT = {"obs": OBSERVATIONS, "actions": ACTIONS[:, None], "episode_starts": np.array([1, 0, 0, 0, 1, 0], bool)}


def read(folder, arrays, observation_space=SEEN, action_space=CHOICE, **options):
    np.savez(folder / "expert.npz", **arrays)
    return read_demonstrations(ExpertDataset(folder / "expert.npz", **options), observation_space, action_space)


def ragged(array):
    return np.array([array[:4], array[4:]], dtype=object)


@pytest.mark.parametrize(
    ("arrays", "first_length"),
    [
        (FLAT, 4),
        (FLAT | {"actions": ACTIONS.astype(float), "episode_starts": FLAT["episode_starts"][:, None].astype(int)}, 4),
        ({"obs": OBSERVATIONS.reshape(2, 3, 3), "acs": ACTIONS.reshape(2, 3)}, 3),
        ({"obs": ragged(OBSERVATIONS), "acs": ragged(ACTIONS)}, 4),
    ],
)
def test_each_layout_gives_the_same_steps(tmp_path, arrays, first_length):
    expert = read(tmp_path, arrays, allow_pickle=True)
    np.testing.assert_array_equal(expert.observations, OBSERVATIONS)
    np.testing.assert_array_equal(expert.actions, ACTIONS)
    assert (expert.episodes, expert.actions.dtype) == (2, np.int64)
    assert len(read(tmp_path, arrays, allow_pickle=True, traj_limitation=1).actions) == first_length


def test_unclipped_continuous_actions_become_the_executed_ones(tmp_path):
    expert = read(tmp_path, FLAT | {"actions": 5.0 * ACTIONS}, action_space=spaces.Box(-2.0, 2.0, (1,)))
    np.testing.assert_array_equal(expert.actions, 2.0 * ACTIONS[:, None])


def test_images_are_found_beside_a_file_that_has_moved(tmp_path):
    images = np.random.default_rng(0).integers(0, 255, (6, 10, 12, 3), dtype=np.uint8)
    (tmp_path / "récorded").mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(tmp_path / "récorded" / f"{index}.png"), image[..., ::-1])
    arrays = FLAT | {"obs": np.array([f"C:\\old\\récorded\\{index}.png" for index in range(6)])}
    space = spaces.Box(0, 255, (10, 12, 3), np.uint8)
    np.testing.assert_array_equal(read(tmp_path, arrays, space).observations, images)
    (tmp_path / "récorded" / "4.png").unlink()
    with pytest.raises(InputError, match=r"4\.png is missing"):
        read(tmp_path, arrays, space)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (
            {"observations": OBSERVATIONS, "actions": ACTIONS},
            "key 'obs' is missing; the file has observations, actions",
        ),
        (FLAT | {"obs": OBSERVATIONS[:, :2]}, r"observations have shape \(2,\), but the env's are Box\(3,\)"),
        (FLAT | {"obs": OBSERVATIONS[:5]}, "differ in length: obs 5, actions 6"),
        (FLAT | {"obs": OBSERVATIONS * np.nan}, "NaN"),
        (FLAT | {"actions": 3 * ACTIONS}, r"actions range from 0 to 3.*Discrete\(2\)"),
        (FLAT | {"actions": ACTIONS / 2}, "actions range from 0.0 to 0.5"),
        ({name: array[:0] for name, array in FLAT.items()}, "no steps"),
        ({"obs": OBSERVATIONS, "acs": ACTIONS}, r"\(episodes, steps, ...\)"),
        ({"obs": ragged(OBSERVATIONS), "acs": ragged(ACTIONS)}, "set allow_pickle"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=f"expert.npz: .*{cause}"):
        read(tmp_path, arrays)


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_named(tmp_path, kept):
    read(tmp_path, FLAT)
    path = tmp_path / "expert.npz"
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read_demonstrations(ExpertDataset(path), SEEN, CHOICE)


def test_minari_data_sets_are_read_by_id_or_folder(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    flags = {"rewards": [1.0] * 5, "terminations": [False] * 5, "truncations": [False] * 4 + [True]}
    episode = EpisodeBuffer(observations=OBSERVATIONS.astype(np.float32), actions=ACTIONS[:5], **flags)
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers("toy/expert-v0", [episode] * 3, observation_space=SEEN, action_space=CHOICE)
    for name in ("toy/expert-v0", tmp_path / "toy/expert-v0"):
        expert = read_demonstrations(ExpertDataset(name, traj_limitation=2), SEEN, CHOICE)
        np.testing.assert_array_equal(expert.observations, np.tile(OBSERVATIONS[:5], (2, 1)))
        np.testing.assert_array_equal(expert.actions, np.tile(ACTIONS[:5], 2))
    with pytest.raises(InputError, match=r"observations are Box\(3,\), but the env's are Box\(4,\)"):
        read_demonstrations(ExpertDataset("toy/expert-v0"), gymnasium.make("CartPole-v1").observation_space, CHOICE)
    with pytest.raises(InputError, match="neither a file nor"):
        read_demonstrations(ExpertDataset("toy/absent-v0"), SEEN, CHOICE)


def test_without_minari_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match="pip install 'minari"):
        read_demonstrations(ExpertDataset(tmp_path), SEEN, CHOICE)
