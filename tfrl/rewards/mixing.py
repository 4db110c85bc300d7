"""From the task's reward and the learned ones to the reward that the learner follows."""

from collections.abc import Mapping

import numpy as np

from tfrl.config.run import RewardSettings
from tfrl.data import Metrics, RewardStream, Segment, State, flat
from tfrl.errors import RunError
from tfrl.ops.moments import Moments
from tfrl.ops.returns import running_sums
from tfrl.rewards import RewardModel, score
from tfrl.world import World

TASK = "task"
_LARGEST_SCALED_REWARD = 10.0  # the first reward of a sparse task would otherwise be divided by almost nothing


class RewardMixer:
    """r = Σₖ weightₖ · rₖ / sdₖ, where sdₖ is the running sd of reward k's discounted sum over all ranks.

    Scaling each reward before adding them is what makes the weights comparable. A reward named in `own_discounts`
    is not added: it becomes a stream of its own, with that discount, whose returns run across episodes.
    """

    def __init__(
        self,
        models: Mapping[str, RewardModel],
        weights: Mapping[str, float],
        settings: RewardSettings,
        world: World,
        own_discounts: Mapping[str, float] | None = None,
    ) -> None:
        self._models, self._weights, self._settings, self._world = models, weights, settings, world
        self._own_discounts = own_discounts or {}
        self._moments = {name: Moments.empty() for name in weights}
        self.start_episodes(0)

    def start_episodes(self, num_envs: int) -> None:
        self._discounted_sums = {name: np.zeros(num_envs) for name in self._weights}
        self._episode_sums = {name: np.zeros(num_envs) for name in self._models}

    def mix(self, segment: Segment) -> tuple[list[RewardStream], Metrics]:
        learned = {name: self._score(name, segment) for name in self._models}
        rewards = {TASK: segment.rewards, **learned}
        weighted = {name: weight * self._scaled(name, rewards[name], segment) for name, weight in self._weights.items()}
        apart = [
            RewardStream(name, weighted.pop(name), own, episodic=False) for name, own in self._own_discounts.items()
        ]
        mixed = np.sum(list(weighted.values()), axis=0)
        metrics: Metrics = {}
        for name, values in learned.items():
            metrics |= self._describe(name, values, segment)
        return [RewardStream("mixed", mixed, self._settings.gamma, episodic=self._settings.use_news), *apart], metrics

    def _score(self, name: str, segment: Segment) -> np.ndarray:
        observations, actions = segment.observations, flat(segment.executed)
        rewards = score(self._models[name], observations, actions, observations, flat(segment.next_rows))
        if not np.isfinite(rewards).all():
            raise RunError(f"the {name} model gave a non-finite reward; try a smaller step size for it")
        return rewards.astype(np.float64).reshape(segment.rewards.shape)

    def _scaled(self, name: str, rewards: np.ndarray, segment: Segment) -> np.ndarray:
        if not self._settings.norm_rew:
            return rewards
        ended = segment.ended & (self._settings.use_news and name not in self._own_discounts)
        discount = self._own_discounts.get(name, self._settings.gamma)
        sums, self._discounted_sums[name] = running_sums(rewards, ended, discount, self._discounted_sums[name])
        self._moments[name] += Moments.of(sums.ravel()).pooled(self._world)
        return np.clip(rewards / self._moments[name].std, -_LARGEST_SCALED_REWARD, _LARGEST_SCALED_REWARD)

    def _describe(self, name: str, rewards: np.ndarray, segment: Segment) -> Metrics:
        """A learned reward's mean per step, and its sum over the episodes that ended."""
        sums, self._episode_sums[name] = running_sums(rewards, segment.ended, 1.0, self._episode_sums[name])
        mine = [rewards.sum(), rewards.size, sums[segment.ended].sum(), segment.ended.sum()]
        total, steps, episode_total, episodes = self._world.sum(np.array(mine, dtype=np.float64)).tolist()
        return {
            f"{name}/reward": total / steps,
            f"{name}/episode_return": episode_total / episodes if episodes else np.nan,
        }

    def state(self) -> State:
        return {name: moments.state() for name, moments in self._moments.items()}

    def load_state(self, state: State) -> None:
        self._moments = {name: Moments(**state[name]) for name in self._moments}

    def env_state(self, env: int) -> State:
        return {
            "discounted": {name: float(sums[env]) for name, sums in self._discounted_sums.items()},
            "episode": {name: float(sums[env]) for name, sums in self._episode_sums.items()},
        }

    def load_env_state(self, env: int, state: State) -> None:
        for kind, sums in (("discounted", self._discounted_sums), ("episode", self._episode_sums)):
            for name, value in state[kind].items():
                sums[name][env] = value
