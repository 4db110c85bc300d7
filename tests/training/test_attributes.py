"""What a plug-in keeps in its attributes survives a resume, or the resume is refused."""

import collections
import fractions
import json

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results
from tests.parts import small
from tfrl.config.plugins import reference_to
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.attributes import Attributes
from tfrl.core.errors import InputError
from tfrl.envs import make_batch
from tfrl.rundir.archive import read_archive, write_archive

TOY = "tests.toys:Matching-v0"
SLIDER = """<mujoco><worldbody><body><joint name="x" type="slide"/><geom size=".1"/></body></worldbody>
<actuator><motor joint="x" ctrlrange="-1 1"/></actuator></mujoco>"""


class Fading(tfrl.Bonus):
    seen = 0

    def reward(self, steps):
        self.seen += len(steps)
        return np.full(len(steps), 1 / self.seen)


class Exact(Fading):
    seen = fractions.Fraction(0)

    def reward(self, steps):
        return super().reward(steps).astype(float)


class Delayed(tfrl.MjcfTask):
    """Acts two control steps late, on a body that gets heavier with each episode."""

    xml, time_limit, episodes = SLIDER, 0.1, 0

    def initialize_episode(self, physics):
        self.episodes += 1
        physics.model.dof_armature[:] = self.episodes
        self.waiting, self.place = collections.deque([np.zeros(1)] * 2, maxlen=3), physics.data.qpos[:1]

    def before_step(self, action, physics):
        self.waiting.append(action)
        physics.set_control(self.waiting[0])

    def get_reward(self, physics):
        return float(self.place[0])


class Sleepy(Delayed):
    xml = SLIDER.replace("<worldbody>", '<option><flag sleep="enable"/></option><worldbody>')


def batch_of(task):
    return make_batch(EnvSettings(reference_to(task)), range(2), seed=0)


def test_values_of_every_plain_kind_come_back_as_they_were(tmp_path):
    class Owner:
        def __init__(self):
            self.constant, self.random = 1, np.random.default_rng(0)

    owner, other = Owner(), Owner()
    attributes = Attributes(owner)
    owner.counts = collections.defaultdict(int, {(1, 2): 3, b"x": 4})
    owner.others = [collections.Counter("aab"), {np.float32(0.1)}, collections.deque([None], 2), float("inf")]
    owner.random.random()
    write_archive(tmp_path / "state.npz", attributes.state())
    other.constant = 2
    Attributes(other).load_state(read_archive(tmp_path / "state.npz"))
    assert repr((other.counts, other.others, other.constant)) == repr((owner.counts, owner.others, 2))
    assert other.random.random() == owner.random.random()


def test_a_task_with_a_delay_and_a_curriculum_resumes_exactly():
    straight, resumed, actions = (
        batch_of(Delayed),
        batch_of(Delayed),
        np.random.default_rng(0).uniform(-1, 1, (20, 2, 1)),
    )
    straight.reset()
    for action in actions[:12]:
        straight.step(action)
    resumed.load_state(straight.state())
    rewards = [[envs.step(action).reward.tolist() for action in actions[12:]] for envs in (straight, resumed)]
    assert resumed.exact and rewards[0] == rewards[1] and np.any(rewards[0])


def test_a_model_with_sleeping_bodies_does_not_claim_to_resume_exactly():
    envs = batch_of(Sleepy)
    envs.reset()
    envs.load_state(envs.state())
    assert not envs.exact


def test_a_bonus_that_counts_resumes_exactly(tmp_path):
    for name, steps in (("straight", 256), ("resumed", 128), ("resumed", 256)):
        small("PPO", TOY, curiosity=Fading, logdir=tmp_path / name).learn(steps)
    assert read_results(tmp_path / "resumed") == read_results(tmp_path / "straight")


def test_anything_else_that_changes_is_refused_by_name(tmp_path):
    small("PPO", TOY, curiosity=Exact, logdir=tmp_path).learn(128)
    with pytest.raises(InputError, match=r"Exact\.seen changed during the run"):
        small("PPO", TOY, curiosity=Exact, logdir=tmp_path).learn(256)
    small("PPO", TOY, curiosity=Exact, logdir=tmp_path, accept_changes=True).learn(256)
    assert "not saved (seen)" in json.loads((tmp_path / "summary.json").read_text())["accepted_changes"][0]
