import numpy as np
import pytest

from tests.envs.support import (
    ALL_TASKS,
    SMALL,
    USUAL_TASKS,
    assert_resumes_exactly,
    batch_of,
    needs_gl,
    play,
    random_actions,
    settings_of,
)
from tests.matrices import one_a_domain, tiered
from tfrl.core.errors import InputError, RunError
from tfrl.core.randomness import stream
from tfrl.envs.dmc.ids import FIXED_MODELS
from tfrl.envs.dmc.rewards import find_formula
from tfrl.envs.dmc.simulation import load_simulations
from tfrl.envs.dmc.stepping import Stepper
from tfrl.render import load_suite

EVERY_TASK = [pytest.param(task, marks=() if task in USUAL_TASKS else pytest.mark.slow) for task in ALL_TASKS]
OWN_REWARDS = [
    *(
        f"cartpole-{name}"
        for name in ("balance", "swingup", "balance_sparse", "swingup_sparse", "two_poles", "three_poles")
    ),
    *("cheetah-run", "walker-stand", "walker-walk", "walker-run", "reacher-easy", "reacher-hard", "ball_in_cup-catch"),
    "pendulum-swingup",
]


def flat(time_step):
    return np.concatenate([np.ravel(part) for part in time_step.observation.values()]).astype(np.float32)


@pytest.mark.parametrize("task", EVERY_TASK)
def test_rewards_and_states_equal_dm_controls(task):
    batch = batch_of([0, 1], env=f"dmc/{task}", obs="state", frame_skip=3, max_episode_steps=20)
    model_seed = int(stream(0, "model").integers(2**31))
    reference = load_suite().load(*task.split("-"), task_kwargs={"random": model_seed})
    limits = reference.action_spec()
    low, high = (-1, 1) if task.startswith("lqr") else (limits.minimum, limits.maximum)
    observations = batch.reset()
    for episode in range(2):
        reference.task.random.seed(batch.seeds[1].current)
        assert np.array_equal(observations[1], flat(reference.reset()))
        for actions in random_actions(batch, 20, seed=episode):
            step = batch.step(actions)
            control = (high + low) / 2 + (high - low) / 2 * actions[1].astype(np.float64)
            first, second, third = (reference.step(control) for _ in range(3))
            assert step.reward[1] == first.reward + second.reward + third.reward
            assert np.array_equal(step.last_observations.get(1, step.observation[1]), flat(third))
        assert step.truncated.all()
        observations = step.observation


@pytest.mark.parametrize("task", OWN_REWARDS)
def test_quick_rewards_equal_dm_controls_far_from_random_play(task):
    env = load_suite().load(*task.split("-"), task_kwargs={"random": 0})
    env.reset()
    formula = find_formula(*task.split("-"))
    views, states, expected = formula.inputs(env.physics.model.ptr, env.physics.data.ptr), [], []
    random, data = np.random.default_rng(0), env.physics.data
    for _ in range(1000):
        data.qpos[:] = random.normal(0, random.choice([0.05, 0.3, 2]), data.qpos.shape)
        data.qvel[:] = random.normal(0, 8, data.qvel.shape)
        data.ctrl[:] = random.uniform(-1.2, 1.2, data.ctrl.shape)
        if task.startswith("reacher"):
            env.physics.model.geom("target").pos[:2] = 0.23, 0
        if task.startswith("ball"):
            data.qpos[3] += 0.35  # up to the cup
        env.physics.forward()
        states.append([view.copy() for view in views])
        expected.append(env.task.get_reward(env.physics))
    assert formula.reward(*map(np.array, zip(*states, strict=True))).tolist() == expected
    assert len(set(expected)) > 1


@pytest.mark.parametrize("task", EVERY_TASK)
def test_states_resume_exactly(task):
    assert_resumes_exactly(before=13, after=12, env=f"dmc/{task}", obs="state", frame_skip=4, max_episode_steps=9)


@pytest.mark.parametrize(
    "values",
    [
        {"img_source": "video"},
        {"img_source": "noise", "grayscale": True},
        {"img_source": "color", "env": "dmc/finger-turn_easy"},
        {"img_source": "images", "env": "dmc/cheetah-run", "distraction": "easy"},
        {"img_source": "none", "env": "dmc/reacher-hard", "distraction": "hard", "distraction_dynamic": True},
    ],
    ids=lambda values: values["img_source"],
)
@pytest.mark.parametrize("before", [6, 8])
def test_pixels_resume_exactly(values, before):
    assert_resumes_exactly(before, after=7, max_episode_steps=6, **SMALL, **values)


@pytest.mark.parametrize("task", tiered(ALL_TASKS, slow=one_a_domain(ALL_TASKS)))
def test_every_tasks_stock_pixels_resume_exactly(task):
    assert_resumes_exactly(3, 3, env=f"dmc/{task}", img_source="none", image_size=32, max_episode_steps=2)


@pytest.mark.slow
@pytest.mark.parametrize("task", [task for task in ALL_TASKS if task.split("-")[0] in FIXED_MODELS])
def test_shared_models_are_never_changed(task):
    (simulation,) = load_simulations(*task.split("-"), 1, 0, own_models=False)
    before = simulation.physics.model.to_bytes()
    simulation.reset(1)
    Stepper([simulation], None).advance(np.array([0]), np.zeros((1, simulation.physics.model.nu)), np.array([3]))
    assert simulation.physics.model.to_bytes() == before


def test_an_episode_is_a_thousand_control_steps_and_ends_by_time_limit():
    batch = batch_of(obs="state", frame_skip=300)
    first = batch.reset()
    steps = [batch.step(np.ones((1, 1))) for _ in range(4)]
    assert [step.frames[0] for step in steps] == [300, 300, 300, 100]
    assert [step.truncated[0] for step in steps] == [False, False, False, True]
    assert not any(step.terminated[0] for step in steps)
    assert abs(steps[-1].last_observations[0][0]) > 1.5  # the cart was pushed to the end of its rail
    assert abs(steps[-1].observation[0, 0]) < 0.1
    assert not np.array_equal(steps[-1].observation, first)


def test_lqr_terminates_at_rest():
    batch = batch_of(env="dmc/lqr-lqr_2_1", obs="state", frame_skip=4)
    batch.reset()
    batch.simulations[0].physics.reset()
    step = batch.step(np.zeros((1, 1)))
    assert (step.terminated[0], step.truncated[0], step.frames[0]) == (True, False, 1)


def test_an_env_is_the_same_in_any_batch_and_unlike_its_neighbours():
    values = {"max_episode_steps": 4, **SMALL}
    whole, part = batch_of([0, 1, 2], **values), batch_of([2], **values)
    actions = np.repeat(random_actions(part, 9), 3, axis=1)
    assert np.array_equal(whole.reset()[2], part.reset()[0])
    records = play(whole, actions)
    assert records[2:] == play(part, actions[:, 2:])
    assert records[0] != records[1] != records[2]


@pytest.mark.parametrize("other", [{"seed": 1}, {"evaluation": True}])
def test_seeds_and_evaluation_give_other_episodes(other):
    assert not np.array_equal(batch_of(obs="state").reset(), batch_of(obs="state", **other).reset())


@pytest.mark.parametrize(
    "values",
    [
        {"img_source": "noise"},
        {"distraction": "hard", "distraction_dynamic": True},
        pytest.param({"renderer": "gl"}, marks=needs_gl),
    ],
    ids=str,
)
def test_physics_ignores_what_is_shown(values):
    common = {"env": "dmc/walker-walk", "frame_skip": 2, "max_episode_steps": 3}
    plain, shown = batch_of(obs="state", **common), batch_of(**common, **SMALL, **values)
    plain.reset(), shown.reset()
    for actions in random_actions(plain, 5):
        step = plain.step(actions)
        assert shown.step(actions).reward == step.reward
        assert np.array_equal(shown.simulations[0].observe(), step.observation[0])
    shown.close()


def test_frames_are_stacked_oldest_first_and_never_across_episodes():
    batch = batch_of(max_episode_steps=3, **SMALL)
    first = batch.reset()[0]
    assert np.array_equal(first, np.tile(first[..., :3], 3))
    frames, steps = [], []
    for _ in range(3):
        steps.append(batch.step(np.ones((1, 1))))
        frames.append(batch.picture(0, 32))
    assert np.array_equal(steps[1].observation[0], np.dstack([first[..., :3], *frames[:2]]))
    assert np.array_equal(steps[2].last_observations[0][..., :6], np.dstack(frames[:2]))
    assert np.array_equal(steps[2].observation[0], np.tile(frames[2], 3))


def test_pictures_and_a_callers_writes_change_nothing():
    values = {"img_source": "noise", "distraction": "hard", "distraction_dynamic": True, "image_size": 32}
    quiet, watched = batch_of(**values), batch_of(**values)
    quiet.reset()
    watched.reset()[:] = 0
    for actions in random_actions(quiet, 3):
        picture = watched.picture(0, 48)
        assert (picture.shape, picture.dtype) == ((48, 48, 3), np.uint8)
        observation = watched.step(actions).observation
        assert np.array_equal(observation, quiet.step(actions).observation)
        observation[:] = 0


def test_a_state_env_has_pictures():
    batch = batch_of(obs="state")
    batch.reset()
    assert batch.picture(0, 40).std() > 10


def test_an_env_without_a_state_starts_a_new_episode():
    batch = batch_of([0, 1], obs="state")
    assert batch.state() == [None, None]
    batch.reset()
    moved = batch.step(np.ones((2, 1))).observation
    observations = batch.load_state([batch.state()[0], None])
    assert not batch.exact
    assert np.array_equal(observations[0], moved[0])
    assert [simulation.control_steps for simulation in batch.simulations] == [1, 0]


def test_defaults():
    pixels, states = settings_of(), settings_of(obs="state")
    assert (pixels.obs, pixels.frame_skip, pixels.img_source, states.frame_skip) == ("pixels", 8, "video", 1)
    assert batch_of(img_source="none").observation_space.shape == (84, 84, 9)


def test_bad_cameras_and_actions_are_named():
    with pytest.raises(InputError, match="camera_id must be below 2"):
        batch_of(camera_id=2)
    batch = batch_of(obs="state")
    batch.reset()
    with pytest.raises(InputError, match=r"shape \(1,\)"):
        batch.step(np.zeros((1, 2)))
    with pytest.raises(RunError, match="not finite"):
        batch.step(np.full((1, 1), np.nan))


def test_diverging_physics_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for MuJoCo's log file
    batch = batch_of(obs="state")
    batch.reset()
    batch.simulations[0].physics.data.qvel[:] = 1e30
    with pytest.raises(RunError, match="physics became invalid"):
        batch.step(np.zeros((1, 1)))
