import dataclasses
import os
import textwrap

import numpy as np
import pytest

from tests.envs.support import assert_resumes_exactly, batch_of, play, random_actions, settings_of
from tfrl.config.plugins import load_reference
from tfrl.core.errors import InputError, RunError
from tfrl.envs import env_tags, make_batch, make_env
from tfrl.envs.backgrounds import make_background
from tfrl.envs.scenes import scene_settings

CAMERA = '<camera pos="0 -2 1" xyaxes="1 0 0 0 1 2"/>'
MOTOR = '<actuator><motor joint="x" ctrlrange="0 4"/></actuator>'
XML = f"""<mujoco><worldbody><light pos="0 0 2"/>{CAMERA}<geom type="plane" size="2 2 .1"/>
<body name="ball" pos="0 0 .5"><joint name="x" type="slide" axis="1 0 0"/><geom size=".3" mass="1" rgba=".8 .3 .3 1"/>
</body></worldbody>{MOTOR}</mujoco>"""
TASK = """from tfrl.envs.dmc.task import MjcfTask
class Roll(MjcfTask):
    xml, time_limit = "roll.xml", 0.14
    def initialize_episode(self, physics): physics.data.qpos[0] = self.random.uniform(-0.5, 0.5)
    def get_reward(self, physics): return physics.data.qvel[0]
"""


@pytest.fixture
def task(tmp_path):
    def write(changes="", xml=XML, encoding="utf-8"):
        folder = tmp_path / "my róbot"
        folder.mkdir()
        (folder / "roll.xml").write_text(xml, encoding)
        (folder / "roll.py").write_text(TASK + textwrap.indent(textwrap.dedent(changes), "    "))
        return f"{folder}/roll.py:Roll"

    return write


def test_a_task_follows_its_model_and_its_clock(task):
    env = make_env(task(), obs="state", seed=0)
    env.reset()
    steps = [env.step(np.zeros(1)) for _ in range(7)]  # the middle of the range is 2 newtons, on 1 kilogram
    assert [step[1] for step in steps] == pytest.approx(2 * 0.02 * np.arange(1, 8))
    assert [step[2:4] for step in steps] == [(False, False)] * 6 + [(False, True)]
    assert steps[-1][0][1] == pytest.approx(0.28)


@pytest.mark.parametrize("ending", ["physics.time() > 0.05", "0.0 if physics.time() > 0.05 else None"])
def test_a_task_ends_by_true_or_by_a_discount_and_its_hooks_run(task, ending):
    hooks = f"""
    def get_termination(self, physics): return {ending}
    def before_step(self, action, physics): physics.set_control(action / 2)
    def after_step(self, physics): self.speed = physics.data.qvel[0]
    def get_reward(self, physics): return getattr(self, "speed", 0.0)
    """
    env = make_env(task(hooks), obs="state", frame_skip=8)
    env.reset()
    assert env.step(np.zeros(1))[1:3] == (pytest.approx(0.02 + 0.04 + 0.06), True)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("physics.named.data.qpos['x'] > 9", (False, False)),
        ("physics.named.data.qpos['x'] < 9", (True, False)),
        ("1.0", (False, True)),
    ],
)
def test_an_ending_means_what_it_does_in_dm_control(task, ending, expected):
    env = make_env(task(f"def get_termination(self, physics): return {ending}"), obs="state", frame_skip=2)
    env.reset()
    assert env.step(np.zeros(1))[2:4] == expected


def test_a_discount_between_0_and_1_is_refused(task):
    env = make_env(task("def get_termination(self, physics): return 0.5"), obs="state")
    env.reset()
    with pytest.raises(InputError, match="a discount of 0 or 1"):
        env.step(np.zeros(1))


def test_a_servo_without_a_range_is_refused(task):
    with pytest.raises(InputError, match=r"servo slide .* has no ctrlrange"):
        make_env(task(xml=XML.replace(MOTOR, '<actuator><position name="slide" joint="x"/></actuator>')))


def test_a_task_may_observe_what_its_episode_draws(task):
    drawn = """
    def initialize_episode(self, physics): self.goal = self.random.uniform(3, 4, 1)
    def get_observation(self, physics): return {"goal": self.goal}
    """
    assert 3 < make_env(task(drawn), obs="state").reset(seed=0)[0].item() < 4


@pytest.mark.parametrize("values", [{"distraction": "easy", "distraction_dynamic": True}, {"recolor": "easy"}])
def test_distractors_vary_the_colour_that_a_task_has_set(task, values):
    green = "def initialize_episode(self, physics): physics.model.geom_rgba[1, :3] = 0.2, 0.7, 0.2"
    env, colors = make_env(task(green), image_size=16, **values), []
    for seed in range(20):
        env.reset(seed=seed)
        env.step(np.zeros(1))
        colors.append(env.physics.model.geom_rgba[1, :3].copy())
    assert np.mean(colors, axis=0) == pytest.approx([0.2, 0.7, 0.2], abs=0.07)
    assert 0.03 < np.std(colors, axis=0).mean() < 0.15


def test_a_wall_in_a_turned_body_is_no_floor(task):
    wall = '<body pos="0 1 1" euler="90 0 0"><geom type="plane" size=".5 .5 .1" rgba="0 1 0 1"/></body></worldbody>'
    name = task(xml=XML.replace("</worldbody>", wall))
    stock, behind = (make_env(name, frame_stack=1, img_source=each).reset(seed=0)[0] for each in ("none", "noise"))
    is_wall = (stock[..., 1] > 40) & (stock[..., 0] < 5)
    assert is_wall.sum() > 100
    assert (stock[is_wall] == behind[is_wall]).mean() > 0.8


def test_a_noisy_task_that_changes_its_model_resumes_exactly_under_every_distractor(task):
    noisy = """
    def initialize_episode(self, physics): physics.model.geom_size[1, 0] = self.random.uniform(0.1, 0.4)
    def get_reward(self, physics): return self.random.normal()
    """
    values = {"distraction": "hard", "distraction_dynamic": True, "total_frames": 20, "image_size": 16, "frame_skip": 2}
    assert_resumes_exactly(6, 5, env=task(noisy), **values)


def test_scenes_recolour_a_model_that_has_no_materials(task):
    settings = settings_of(env=task(), image_size=32, frame_stack=1)
    clean, recolored = (make_batch(scene_settings(settings, name), [0], 0).reset() for name in ("clean", "color_hard"))
    varied = dataclasses.replace(scene_settings(settings, "clean"), color_distraction="hard")
    is_ball = clean[..., 0] > 1.5 * clean[..., 1]
    assert np.abs(recolored.astype(int) - clean)[is_ball].mean() > 5
    assert np.abs(make_batch(varied, [0], 0).reset().astype(int) - clean)[is_ball].mean() > 5
    assert np.array_equal(recolored[:, -2:], clean[:, -2:])


def test_workers_step_a_task_without_tensorflow(task):
    guard = """
    def after_step(self, physics):
        import os, sys
        assert os.getpid() == {pid} or "tensorflow" not in sys.modules
    """
    env = task(guard.format(pid=os.getpid()))
    alone, apart = (batch_of([0, 1], env=env, obs="state", env_workers=count) for count in (0, 1))
    actions = random_actions(alone, 9)
    assert np.array_equal(alone.reset(), apart.reset())
    assert play(alone, actions) == play(apart, actions)
    apart.close()


def test_a_free_body_without_a_camera_runs_from_states(task):
    xml = XML.replace(CAMERA, "").replace('<joint name="x" type="slide" axis="1 0 0"/>', '<freejoint name="x"/>')
    batch = batch_of(env=task(xml=xml), obs="state")
    assert batch.reset().shape == (1, 13)
    assert batch.step(np.ones((1, 1))).reward[0] > 0


def test_a_file_with_a_byte_order_mark_and_inline_xml_give_the_same_model(task):
    reference = task(f"class Inline(MjcfTask): xml = {XML!r}; get_reward = lambda *_: 0", XML, "utf-8-sig")
    masses = [
        make_env(each, obs="state").physics.model.body_mass.tolist() for each in (reference, f"{reference}.Inline")
    ]
    assert masses == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("changes", "xml", "message"),
    [
        ("", XML.replace(CAMERA, ""), "has no camera"),
        ("", XML.replace(MOTOR, ""), "has no <actuator>"),
        ("", XML[:-5], "MuJoCo cannot load .*roll.xml"),
        ("", XML.replace('size=".3"', 'sise=".3"'), "sise.*line 2"),
        ("", XML.replace("<worldbody>", '<asset><mesh file="a.stl"/></asset><worldbody>'), "a.stl"),
        ("", XML.replace(CAMERA, CAMERA + '<geom size="1" contype="0" conaffinity="0"/>' * 10_000), "limit is 10,000"),
        ("xml = 'rol.xml'", XML, "there is no model file .*rol.xml"),
        ("xml = None", XML, "needs the attribute xml"),
        ("control_timestep = 0.005", XML, "multiple of the model's timestep, 0.002"),
        ("time_limit = 0", XML, "time_limit must be a positive number"),
        ("get_reward = MjcfTask.get_reward", XML, "get_reward failed .* must define it$"),
        ("def get_reward(self, physics): return physics.data.qpos", XML, "must return one finite number"),
        ("def get_reward(self, physics): physics.named.data.xpos['bal']", XML, "KeyError.*roll.py, line 6"),
        ("def get_observation(self, physics): return physics.data.qpos", XML, "must return a dict"),
        ("def __init__(self, size): pass", XML, "__init__ failed with TypeError"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_task_gets_one_line(task, changes, xml, message):
    with pytest.raises(InputError, match=message) as caught:
        batch_of(env=task(changes, xml), img_source="none")
    assert "\n" not in str(caught.value)


def test_python_passes_the_class(task):
    kind = load_reference(task())
    assert make_env(kind, obs="state").observation_space.shape == (2,)
    with pytest.raises(InputError, match="pass the class Roll itself"):
        make_env(kind())


def test_a_reference_must_name_a_task(task):
    with pytest.raises(InputError, match=r"must be a subclass of tfrl\.MjcfTask"):
        env_tags({"env": task() + ".time_limit"})


def test_a_reward_that_stops_being_finite_ends_the_run(task):
    env = make_env(task("def get_reward(self, physics): return float('nan') if physics.time() else 0"), obs="state")
    env.reset()
    with pytest.raises(RunError, match="reward is nan"):
        env.step(np.zeros(1))


def own_background(folder, body):
    (folder / "back.py").write_text(f"import numpy as np\n{body}\n")
    return settings_of(image_size=16, frame_stack=1, img_source=f"{folder}/back.py:frames")


def test_an_own_background_shows_and_resumes(tmp_path):
    body = """def frames(size, random):
    frame = np.full((size, size, 3), random.integers(200), np.uint8)
    while True:
        frame += 1
        yield frame"""
    first, second = (make_batch(own_background(tmp_path, body), [0], 0) for _ in range(2))
    start = first.reset()[0, 0, 0, 0]
    assert first.step(np.zeros((1, 1))).observation[0, 0, 0, 0] == start + 1
    second.load_state(first.state())
    assert second.step(np.zeros((1, 1))).observation[0, 0, 0, 0] == start + 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frames = 3", r"a function of \(size, random\)"),
        ("def frames(size): yield", r"a function of \(size, random\)"),
        ("def frames(size, random): return np.zeros((size, size, 3), np.uint8)", "one by one, not return ndarray"),
        ("def frames(size, random): yield np.zeros((size, size, 3))", "uint8 frames of .*, not float64"),
        ("def frames(size, random): return []", "ran out of frames"),
    ],
)
def test_a_faulty_background_is_refused_at_once(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        make_background(own_background(tmp_path, body), evaluation=False)
