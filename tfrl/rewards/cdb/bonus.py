"""The controllable Dynamic Bottleneck, which is curious only about what actions move.

    o ── gate ──> map ── Dynamic Bottleneck ──> momentum features φ(o)

The gate learns from actions alone, so the bottleneck, which would gladly predict a video, never sees one. The bonus is
not the KL, which ranks new states poorly, but how far φ(o′) lies from the nearest φᵢ in a sample of the past:

    bonus = meanᵢ ‖u(φ(o′)) − u(φᵢ)‖          u(φ) = φ / √(‖φ‖² + floor)

Comparing directions discounts how brightly the gate happened to draw the body. The floor, a share of the sample's mean
‖φ‖², keeps it from also magnifying the stray pixels of a nearly empty map.
"""

import dataclasses
import logging
import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.curiosity import ControllableSettings
from tfrl.core.data import Metrics, Segment, State, Table, flat
from tfrl.nets.observations import ObservationReader, ShrunkTable
from tfrl.nets.steps import Steps
from tfrl.ops.neighbours import Neighbours
from tfrl.ops.reservoir import Reservoir
from tfrl.ops.stacks import FrameTable
from tfrl.rewards import in_chunks
from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.cdb.gate import ColorGate
from tfrl.rewards.cdb.maps import ForegroundInput, ForegroundReader, MotionReader
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import SoloWorld, World, share

PATIENCE = 20_000  # steps after which a gate that is still shut deserves a warning
_BLOCK = 256  # of the memory's rows; whichever rank encodes a block gets the same bits
_LARGEST_HALF = float(np.finfo(np.float16).max)


class ControllableBottleneck(Bonus):
    name = "cdb"
    Settings = ControllableSettings

    def build(self) -> None:
        self.foreground = ForegroundReader(self.reader)
        self.policy_reader = MotionReader(self.foreground) if "cdb_share" in self.context.config.tags else None
        self.gates = {
            place: ColorGate(source, self.action_size, self.settings.cdb_horizon)
            for place, source in enumerate(self.foreground.inputs)
            if isinstance(source, ForegroundInput)
        }
        self._flatten = Compiled(self._flat_maps, any_batch=True)

        size = sum(math.prod(source.shape) for source in self.foreground.inputs)
        maps = ObservationReader(spaces.Box(-np.inf, np.inf, (size,)), "mlp", standardized=False)
        self.bottleneck = DynamicBottleneck(dataclasses.replace(self.context, reader=maps))
        self._encode = Compiled(self._momentum_features, any_batch=True)
        self._memory, self._steps = Reservoir(), 0

    def features(self, observations: np.ndarray) -> np.ndarray:
        return self._encode(self._maps_of(observations))

    def reward(self, steps: Steps) -> np.ndarray:
        if not len(self._memory):
            return np.zeros(len(steps), np.float32)
        directions = self._directions(self.features(steps.next_observations))
        return self._landmarks.distances(directions, self.settings.cdb_neighbours).mean(axis=1)

    def update(self, segment: Segment) -> Metrics:
        key = segment.key
        self._train_gates(segment)
        maps = self._map_table(segment.observations)
        metrics = self.bottleneck.train(dataclasses.replace(segment, observations=maps))

        reached = np.clip(maps[flat(segment.next_rows)], -_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
        keys = flat(key.per_env("cdb memory", lambda random: random.random(segment.steps)))
        self._remember(self._memory.offered(reached, keys, self.settings.cdb_memory, self.world), self.world)
        if self.gates:
            metrics["gate_score"] = max(gate.strongest for gate in self.gates.values())
            metrics["gate_colors"] = sum(int(np.count_nonzero(gate.openness)) for gate in self.gates.values())
            self._warn_if_shut(metrics["gate_colors"] == 0, segment.steps * key.total_envs)
        return metrics

    def _train_gates(self, segment: Segment) -> None:
        steps, envs = segment.rewards.shape
        read, end = self.reader.parts, (steps + 1) * envs
        for place, gate in self.gates.items():
            images = (read(segment.observations[env:end:envs])[place] for env in range(envs))
            actions = self.context.maker.vectors(flat(segment.executed)).reshape(steps, envs, self.action_size)
            gate.observe(images, actions, segment.ended, self.world)

    def _maps_of(self, observations: np.ndarray) -> np.ndarray:
        return self._flatten(self.foreground.arrays(observations))

    def _map_table(self, table: Table) -> np.ndarray:
        """Where the table stores each frame once, each is also drawn once."""
        stored = table.observations if isinstance(table, ShrunkTable) else table
        if isinstance(stored, FrameTable) and self.gates:
            frames, places = stored.unstacked()
            drawn = cast(ForegroundInput, self.foreground.inputs[0]).draw_frames(frames[..., None, :])[..., 0]
            return drawn[places].transpose(0, 2, 3, 1).reshape(len(places), -1)
        return in_chunks(lambda rows: self._maps_of(table[rows]), len(table))

    def _flat_maps(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        parts = self.foreground(observations)
        return tf.concat([tf.reshape(part, [-1, math.prod(part.shape[1:])]) for part in parts], axis=-1)

    def _momentum_features(self, maps: tf.Tensor) -> tf.Tensor:
        return self.bottleneck.momentum_encoder([tf.cast(maps, tf.float32)])

    def _remember(self, memory: Reservoir, world: World) -> None:
        """The memory holds maps, not features, so that none goes stale as the encoder learns."""
        self._memory = memory
        if len(memory):
            blocks = [memory.rows[start : start + _BLOCK] for start in range(0, len(memory), _BLOCK)]
            own = [self._encode(blocks[number]) for number in share(len(blocks), world.rank, world.size)]
            features = np.concatenate([block for its in world.gather(own) for block in its])
            self._floor = self.settings.cdb_floor * np.square(features).sum(axis=1).mean() + 1e-6
            self._landmarks = Neighbours(self._directions(features))

    def _directions(self, features: np.ndarray) -> np.ndarray:
        return features / np.sqrt(np.square(features).sum(axis=1, keepdims=True) + self._floor)

    def _warn_if_shut(self, is_shut: bool, steps: int) -> None:
        if is_shut and self._steps < PATIENCE <= self._steps + steps:
            logging.getLogger("tfrl").warning(
                f"after {PATIENCE:,} steps, cdb has found no colour that the actions move, so its bonus ignores the "
                "images; try another cdb_horizon, colour frames, or another bonus"
            )
        self._steps += steps

    def state(self) -> State:
        return {
            "gates": [gate.state() for gate in self.gates.values()],
            "bottleneck": self.bottleneck.state(),
            "memory": dataclasses.asdict(self._memory),
            "steps": self._steps,
        }

    def load_state(self, state: State) -> None:
        for gate, saved in zip(self.gates.values(), state["gates"], strict=True):
            gate.load_state(saved)
        self.bottleneck.load_state(state["bottleneck"])
        self._remember(Reservoir.from_state(state["memory"]), SoloWorld())
        self._steps = state["steps"]
