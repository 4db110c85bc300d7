"""From the task's reward and the learned ones to the reward that the learner follows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tfrl.config.settings.run import RewardSettings
from tfrl.core.data import Metrics, RewardStream, Segment, State
from tfrl.core.errors import InputError, RunError
from tfrl.core.packing import packed, unpacked
from tfrl.nets.steps import StepMaker
from tfrl.ops.moments import Moments
from tfrl.ops.returns import running_sums
from tfrl.rewards import RewardModel, in_chunks
from tfrl.rewards.memories import memories_by_row
from tfrl.world import World

TASK = "task"
_LARGEST_SCALED_REWARD = 10.0  # the first reward of a sparse task would otherwise be divided by almost nothing


class RewardMixer:
    """r = Σₖ weightₖ · rₖ / sdₖ, where sdₖ is the running sd of reward k's discounted sum over all ranks.

    Scaling each reward before adding them is what makes the weights comparable. A reward named in `own_discounts`
    is not added: it becomes a stream of its own, with that discount, whose returns run across episodes.

    A `centered` reward first loses its mean over the segment (Naik et al. 2024). Where only the clock ends an episode,
    that changes no policy's rank, and the values are spared a level that dwarfs their differences.

    Rewards `for_replay` stay there, so the task's keeps its own scale, and a bonus is divided by its root mean square.
    """

    def __init__(
        self,
        models: Mapping[str, RewardModel],
        weights: Mapping[str, float],
        settings: RewardSettings,
        world: World,
        maker: StepMaker,
        own_discounts: Mapping[str, float] | None = None,
        for_replay: bool = False,
        centered: Collection[str] = (),
    ) -> None:
        self._models, self._weights, self._settings, self._world = models, weights, settings, world
        self._maker, self._own_discounts, self._for_replay = maker, own_discounts or {}, for_replay
        self._centered, self._moments = centered, {name: Moments.empty() for name in weights}
        self._start_report()
        self.start_episodes(0)

    def _start_report(self) -> None:
        self._unpooled = {name: Moments.empty() for name in self._weights}
        self._totals = {name: np.zeros(4) for name in self._models}

    def start_episodes(self, num_envs: int) -> None:
        self._discounted_sums = {name: np.zeros(num_envs) for name in self._weights}
        self._episode_sums = {name: np.zeros(num_envs) for name in self._models}
        self._memories: list[dict[Any, Any]] = [{} for _ in range(num_envs)]

    def mix(self, segment: Segment, world: World) -> list[RewardStream]:
        """`world` is all the ranks, or this one alone. Alone, it shares what it measured only in `report`."""
        memories = memories_by_row(self._memories, segment.ended) if self._models else []
        learned = {name: self._score(name, segment, memories) for name in self._models}
        rewards = {TASK: segment.rewards, **learned}
        for name in self._centered:
            rewards[name] = rewards[name] - Moments.of(rewards[name].ravel()).pooled(world).mean
        weighted = {
            name: weight * self._scaled(name, rewards[name], segment, world) for name, weight in self._weights.items()
        }
        apart = [
            RewardStream(name, weighted.pop(name), own, episodic=False) for name, own in self._own_discounts.items()
        ]
        mixed = np.sum(list(weighted.values()), axis=0)
        for name, values in learned.items():
            sums, self._episode_sums[name] = running_sums(values, segment.ended, 1.0, self._episode_sums[name])
            self._totals[name] += [values.sum(), values.size, sums[segment.ended].sum(), segment.ended.sum()]
        return [RewardStream("mixed", mixed, self._settings.gamma, episodic=self._settings.use_news), *apart]

    def report(self) -> Metrics:
        """Each learned reward's mean per step since the last report, and its sum over the episodes that ended."""
        metrics = {}
        for name, mine in self._totals.items():
            total, steps, episode_total, episodes = self._world.sum(mine).tolist()
            metrics[f"{name}/reward"] = total / steps
            metrics[f"{name}/episode_return"] = episode_total / episodes if episodes else np.nan
        for name, moments in self._unpooled.items():
            if moments.count or self._for_replay:  # alike on every rank; with a replay, rank 0 may not act
                self._moments[name] += moments.pooled(self._world)
        self._start_report()
        return metrics

    def _score(self, name: str, segment: Segment, memories: list[dict[Any, Any]]) -> np.ndarray:
        def of_chunk(rows: slice) -> np.ndarray:
            steps = self._maker.of_segment(segment, np.arange(rows.start, rows.stop))
            found = np.asarray(self._models[name].reward(steps.including(memories=lambda: memories[rows])))
            if found.shape != (len(steps),):
                raise InputError(
                    f"{name}: reward must give one number for each of {len(steps)} steps, not {found.shape}"
                )
            return found

        rewards = in_chunks(of_chunk, segment.size, self._models[name].chunk_size)
        if not np.isfinite(rewards).all():
            raise RunError(f"the {name} model gave a non-finite reward; try a smaller step size for it")
        return rewards.astype(np.float64).reshape(segment.rewards.shape)

    def _scaled(self, name: str, rewards: np.ndarray, segment: Segment, world: World) -> np.ndarray:
        if not self._settings.norm_rew or (self._for_replay and name == TASK):
            return rewards
        ended = segment.ended & (self._settings.use_news and name not in self._own_discounts)
        discount = 0.0 if self._for_replay else self._own_discounts.get(name, self._settings.gamma)
        sums, self._discounted_sums[name] = running_sums(rewards, ended, discount, self._discounted_sums[name])
        measured = self._moments if world is self._world else self._unpooled
        measured[name] += Moments.of(sums.ravel()).pooled(world)
        moments = self._moments[name] + self._unpooled[name]
        scale = np.hypot(moments.std, moments.mean) if self._for_replay else moments.std
        return np.clip(rewards / scale, -_LARGEST_SCALED_REWARD, _LARGEST_SCALED_REWARD)

    def state(self) -> State:
        return {name: moments.state() for name, moments in self._moments.items()}

    def load_state(self, state: State) -> None:
        self._moments = {name: Moments(**state[name]) for name in self._moments}

    def env_state(self, env: int) -> State:
        return {
            "discounted": {name: float(sums[env]) for name, sums in self._discounted_sums.items()},
            "episode": {name: float(sums[env]) for name, sums in self._episode_sums.items()},
        } | ({"memory": packed(self._memories[env])} if self._memories[env] else {})

    def load_env_state(self, env: int, state: State) -> None:
        self._memories[env] = unpacked(state["memory"]) if "memory" in state else {}
        for kind, sums in (("discounted", self._discounted_sums), ("episode", self._episode_sums)):
            for name, value in state[kind].items():
                sums[name][env] = value
