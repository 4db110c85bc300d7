"""Expert demonstrations: stable-baselines' and OpenAI Baselines' .npz layouts, and local Minari data sets."""

import pickle
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from gymnasium import spaces

from tfrl.core.data import Demonstrations, Outcomes, Trajectory
from tfrl.core.errors import InputError
from tfrl.core.images import ArrangedBox, ImageLayout, are_fractions_of_bytes, as_picture, looks_like_image
from tfrl.core.spaces import Nested, outline, parts_of
from tfrl.core.writing import replacing
from tfrl.envs import pack_observation

_ANY_NUMBER = spaces.Box(-np.inf, np.inf, ())


@dataclass(frozen=True)
class ExpertDataset:
    """Where demonstrations are. They are read, and checked against an environment, before training starts."""

    expert_path: str | Path
    traj_limitation: int = -1
    allow_pickle: bool = False


def read_demonstrations(
    dataset: ExpertDataset, observation_space: spaces.Space, action_space: spaces.Space, with_outcomes: bool = False
) -> Demonstrations:
    if not str(dataset.expert_path):
        raise InputError("expert_dataset must name the demonstrations; `tfrl record` writes some from a trained agent")
    path = Path(dataset.expert_path).expanduser()
    limit = dataset.traj_limitation if dataset.traj_limitation > 0 else None
    try:
        if path.is_file():
            trajectories = _read_npz(path, dataset.allow_pickle)[:limit]
        elif path.suffix.lower() == ".npz":
            raise InputError("no such file")
        else:
            trajectories = _read_minari(path, observation_space, limit)
        if not sum(len(trajectory.actions) for trajectory in trajectories):
            raise InputError("it holds no steps")
        observations = np.concatenate([trajectory.observations for trajectory in trajectories])
        actions = np.concatenate([trajectory.actions for trajectory in trajectories])
        if observations.dtype.kind in "US":
            observations = _read_images(observations.astype(str).ravel().tolist(), path.parent, observation_space)
        return Demonstrations(
            _fit_observations(observations, observation_space),
            _fit("actions", actions, action_space),
            len(trajectories),
            _outcomes(trajectories, observation_space) if with_outcomes else None,
        )
    except InputError as error:
        raise InputError(f"expert_dataset {path}: {error}") from None


def _outcomes(trajectories: Sequence[Trajectory], space: spaces.Space) -> Outcomes:
    trajectories = [each for each in trajectories if len(each.actions)]
    if any(each.rewards is None or each.last_observation is None for each in trajectories):
        raise InputError(
            "a replay needs whole transitions, so the keys rewards, last_obs and terminated; `tfrl record` writes them"
        )
    is_last = np.concatenate([np.arange(len(each.actions))[::-1] == 0 for each in trajectories])
    terminal = is_last.copy()
    terminal[is_last] = [each.terminated for each in trajectories]
    rewards = _fit("rewards", np.concatenate([np.asarray(each.rewards) for each in trajectories]), _ANY_NUMBER)
    lasts = _fit_observations(np.stack([np.asarray(each.last_observation) for each in trajectories]), space, "last_obs")
    return Outcomes(rewards, terminal, is_last, lasts)


def write_demonstrations(path: Path, trajectories: Sequence[Trajectory]) -> None:
    """Writes stable-baselines' layout, with images as arrays instead of file names, and how each episode ended."""
    rewards = [np.asarray(trajectory.rewards) for trajectory in trajectories]
    actions = np.concatenate([trajectory.actions for trajectory in trajectories])
    endings: dict[str, Any] = {}
    if all(trajectory.last_observation is not None for trajectory in trajectories):
        endings["last_obs"] = np.stack([np.asarray(trajectory.last_observation) for trajectory in trajectories])
        endings["terminated"] = np.array([trajectory.terminated for trajectory in trajectories])
    with replacing(path) as file:
        np.savez_compressed(
            file,
            obs=np.concatenate([trajectory.observations for trajectory in trajectories]),
            actions=actions[:, None] if actions.ndim == 1 else actions,
            rewards=np.concatenate(rewards),
            episode_returns=np.array([each.sum() for each in rewards]),
            episode_starts=np.concatenate([np.arange(len(each)) == 0 for each in rewards]),
            **endings,
        )


def _read_npz(path: Path, allow_pickle: bool) -> list[Trajectory]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=allow_pickle) as arrays:
            return _split_padded(arrays) if "acs" in arrays else _split_flat(arrays)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, ValueError, EOFError, OSError) as error:
        if "allow_pickle" in str(error):
            raise InputError("it holds pickled arrays, which can run code; if you trust it, set allow_pickle") from None
        raise InputError(f"it is truncated, or not an .npz file ({error})") from None


def _columns(arrays: Mapping[str, np.ndarray], *names: str) -> list[np.ndarray]:
    missing = [name for name in names if name not in arrays]
    if missing:
        raise InputError(f"the key {missing[0]!r} is missing; the file has {', '.join(arrays) or 'no keys'}")
    columns = [np.atleast_1d(arrays[name]) for name in names]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{name} {len(column)}" for name, column in zip(names, columns, strict=True))
        raise InputError(f"its arrays differ in length: {lengths}")
    return columns


def _split_flat(arrays: Mapping[str, np.ndarray]) -> list[Trajectory]:
    """stable-baselines: all steps in a row, with flags where episodes start."""
    observations, actions, starts = _columns(arrays, "obs", "actions", "episode_starts")
    cuts = np.flatnonzero(starts.ravel()[1:]) + 1
    columns: list[Any] = [np.split(observations, cuts), np.split(actions, cuts)]
    if "last_obs" in arrays:
        columns += [np.split(_columns(arrays, "rewards", "episode_starts")[0], cuts)]
        columns += _columns(arrays, "last_obs", "terminated")
        if len(columns[-1]) != len(columns[0]):
            raise InputError(f"it has {len(columns[0])} episodes, but last_obs and terminated have {len(columns[-1])}")
    return [Trajectory(*episode) for episode in zip(*columns, strict=True)]


def _split_padded(arrays: Mapping[str, np.ndarray]) -> list[Trajectory]:
    """OpenAI Baselines: [episodes, steps, ...], or pickled episodes of different lengths."""
    trajectories = []
    for observations, actions in zip(*_columns(arrays, "obs", "acs"), strict=True):
        if np.ndim(observations) == 0 or np.ndim(actions) == 0:
            raise InputError("obs and acs must have the shape (episodes, steps, ...)")
        episode = {"obs": np.array(list(observations)), "acs": np.array(list(actions))}
        trajectories.append(Trajectory(*cast(Any, _columns(episode, "obs", "acs"))))
    return trajectories


def _read_minari(path: Path, space: spaces.Space, limit: int | None) -> list[Trajectory]:
    try:
        import minari
        from minari.dataset.minari_storage import MinariStorage
    except ImportError:
        found = "it is a folder" if path.is_dir() else "no such file"
        raise InputError(f"{found}, and reading a Minari data set needs `pip install 'minari[hdf5]'`") from None
    try:
        if path.is_dir():
            folder = path / "data" if (path / "data").is_dir() else path
            # Minari would find the spaces by making the env, which calls whatever the metadata names.
            if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(folder).keys():
                raise InputError("its metadata does not state its spaces, and finding them would run its env's code")
            dataset = minari.MinariDataset(folder)
        else:
            dataset = minari.load_dataset(str(path), download=False)
        recorded = dataset.observation_space
        if not _may_fit(recorded, space):
            raise InputError(f"its observations are {outline(recorded)}, but the env's are {outline(space)}")
        trajectories = []
        for episode in dataset.iterate_episodes(dataset.episode_indices[:limit]):
            seen, actions = pack_observation(recorded, episode.observations), np.asarray(episode.actions)
            trajectories.append(Trajectory(seen[:-1], actions, episode.rewards, seen[-1], episode.terminations.any()))
        return trajectories
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"it is neither a file nor a readable local Minari data set ({reason})") from None


def _may_fit(recorded: spaces.Space, space: spaces.Space) -> bool:
    """Whether the spaces differ at most in the layouts of their Boxes."""
    if isinstance(recorded, Nested) and isinstance(space, Nested):
        theirs, ours = parts_of(recorded), parts_of(space)
        return theirs.keys() == ours.keys() and all(_may_fit(theirs[key], ours[key]) for key in ours)
    if isinstance(recorded, spaces.Box) and isinstance(space, spaces.Box):
        return recorded.low.size == space.low.size
    return outline(recorded) == outline(space)


def _read_images(names: Sequence[str], folder: Path, space: spaces.Space) -> np.ndarray:
    """Names are as the recording script saw them, so they are also tried beside the .npz file."""
    is_grey = len(space.shape or ()) < 3 or 1 in (space.shape or ())
    # stable-baselines writes a stack of four frames through OpenCV as they are, and only colours as BGR.
    flag = (
        cv2.IMREAD_GRAYSCALE if is_grey else cv2.IMREAD_COLOR_RGB if 3 in (space.shape or ()) else cv2.IMREAD_UNCHANGED
    )
    images: list[np.ndarray] = []
    for name in names:
        recorded = Path(name.replace("\\", "/"))
        places = (folder / recorded, recorded, folder / recorded.parent.name / recorded.name)
        found = next((place for place in places if place.is_file()), None)
        image = cv2.imread(str(found), flag) if found else None
        if image is None:
            raise InputError(f"the image {name} is missing or unreadable")
        if images and image.shape != images[0].shape:
            raise InputError(f"the image {name} has shape {image.shape}, but the first has {images[0].shape}")
        images.append(image)
    return np.stack(images)


def _fit_observations(values: np.ndarray, space: spaces.Space, what: str = "observations") -> np.ndarray:
    if not isinstance(space, Nested):
        return _fit(what, _fit_images(what, values, space), space)
    if not values.dtype.names and (values.dtype == object or isinstance(space, spaces.Tuple)):
        values = pack_observation(space, list(values))  # pickled dicts or tuples, or a row of numbers for each step
    fields = {}
    for key, part in parts_of(space).items():
        if key not in (values.dtype.names or ()):
            raise InputError(f"its {what} lack the key {key!r} of the env's {outline(space)}")
        fields[key] = _fit_observations(values[key], part, f"{what}[{key}]")
    return pack_observation(space, fields if isinstance(space, spaces.Dict) else tuple(fields.values()))


def _fit_images(what: str, values: np.ndarray, space: spaces.Space) -> np.ndarray:
    """Images in the space's layout and brightness. Anything else passes through."""
    if not isinstance(space, spaces.Box) or values.dtype.kind not in "iuf":
        return values
    shape = values.shape[1:]
    if shape != space.shape and len(shape) in (3, 4) and len(space.shape) == 3:
        layouts = [space.layout] if isinstance(space, ArrangedBox) and space.layout.shape == shape else []
        layouts += [ImageLayout(shape, channels_first) for channels_first in (False, True)]
        if layout := next((each for each in layouts if each.arranged_shape == space.shape), None):
            values = layout.arrange(values)
        elif ImageLayout(space.shape, channels_first=True).arranged_shape == shape:
            values = np.moveaxis(values, -1, 1)
    if not looks_like_image(space.shape) and not looks_like_image(space.shape[1:]):
        return values
    if are_fractions_of_bytes(values, space):
        return as_picture(values) if space.dtype == np.uint8 else 255 * values
    if values.dtype == np.uint8 and space.low.dtype.kind == "f" and values.max() > space.high.max():
        if (space.low != 0).any() or (space.high != 1).any():
            raise InputError(f"its {what} are images of 0 to 255, but the env's are {space}; record them as it does")
        return values / np.float32(255)
    return values


def _fit(what: str, values: np.ndarray, space: spaces.Space) -> np.ndarray:
    """The values in the space's shape and type. Axes of length 1 may be missing or extra."""
    assert space.shape is not None
    if values.dtype.kind not in "biuf":
        raise InputError(f"its {what} are of type {values.dtype}, but the env's are {outline(space)}")
    if [size for size in values.shape[1:] if size != 1] != [size for size in space.shape if size != 1]:
        raise InputError(f"its {what} have shape {values.shape[1:]}, but the env's are {outline(space)}")
    values = values.reshape(-1, *space.shape)
    if not np.isfinite(values).all():
        raise InputError(f"its {what} hold NaN or infinity")
    if isinstance(space, spaces.Box) and space.dtype != np.uint8:
        # Recorders often store the sample instead of the clipped action that was executed.
        return (np.clip(values, space.low, space.high) if what == "actions" else values).astype(space.dtype)
    fitted = values.astype(space.dtype)
    if (fitted != values).any() or fitted.min(0) not in space or fitted.max(0) not in space:
        raise InputError(
            f"its {what} range from {values.min()} to {values.max()}, which are not all in the env's {space}"
        )
    return fitted
