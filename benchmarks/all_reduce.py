"""Measures the default job's all-reduces on two ranks, and estimates from them what more ranks would lose.

    mpirun -np 2 python benchmarks/all_reduce.py

The estimate gives each rank the same work as here. An all-reduce of n bytes over P ranks is taken to cost

    latency · log₂ P  +  2·(P − 1) / P · n / bandwidth

as when halves are exchanged recursively (Thakur et al. 2005). An all-gather moves half as much. The latency
includes tfrl's roll call.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tfrl
from tfrl.world import World, connect

RANKS = (8, 32, 128, 256)
ASSUMED = {"InfiniBand": (20e-6, 5e9), "10 Gbit/s Ethernet": (200e-6, 1e9)}  # seconds, and bytes a second
RANKS_PER_LINK = 8  # which share a machine's network card


def seconds_to_sum(world: World, size: int) -> float:
    array, times = np.ones(max(1, size // 4), np.float32), []
    for _ in range(50):
        start = time.perf_counter()
        world.sum(array)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def record_iteration(world: Any) -> tuple[list[int], list[int], float]:
    """The bytes of each all-reduce and each all-gather of weights in the third iteration, and its other seconds."""
    calls: list[tuple[str, int, float]] = []
    ends: list[tuple[int, float]] = []

    def recorded(name: str) -> Callable[..., np.ndarray]:
        def call(*arguments: Any) -> np.ndarray:
            start, result = time.perf_counter(), getattr(type(world), name)(world, *arguments)
            calls.append((name, result.nbytes, time.perf_counter() - start))
            return result

        return call

    def count(_: object) -> bool:
        ends.append((len(calls), time.perf_counter()))
        return len(ends) < 3

    world.sum, world.join = recorded("sum"), recorded("join")
    tfrl.PPO(warmup_steps=256).learn(callback=count)
    del world.sum, world.join
    third = calls[ends[1][0] : ends[2][0]]
    summed, joined = ([size for name, size, _ in third if name == kind] for kind in ("sum", "join"))
    return summed, joined, ends[2][1] - ends[1][1] - sum(seconds for _, _, seconds in third)


def main() -> None:
    world = connect()
    if world.size != 2:
        sys.exit("run this with mpirun -np 2")
    sizes, joined, work = record_iteration(world)
    latency, largest = seconds_to_sum(world, 4), seconds_to_sum(world, max(sizes))
    bandwidth = max(sizes) / (largest - latency)
    if world.rank:
        return
    print(f"An iteration: {work:.2f} s of work, and {len(sizes)} all-reduces of {sum(sizes) / 1e6:.0f} MB together.")
    print(f"Sharing out Adam adds {len(joined)} all-gathers of {sum(joined) / 1e6:.0f} MB together.")
    count, volume = len(sizes) + len(joined), sum(sizes) + sum(joined) / 2
    print(f"One number takes {latency * 1e6:.0f} µs, and {max(sizes) / 1e6:.1f} MB take {largest * 1e3:.2f} ms.\n")
    print(f"| Estimated share of time in these | {' | '.join(map(str, RANKS))} |\n|---{'|---' * len(RANKS)}|")
    links = {f"{name}, assumed": (delay, rate / RANKS_PER_LINK) for name, (delay, rate) in ASSUMED.items()}
    for name, (delay, rate) in {"Shared memory, as measured": (latency, bandwidth), **links}.items():
        costs = [count * delay * math.log2(ranks) + 2 * (1 - 1 / ranks) * volume / rate for ranks in RANKS]
        print(f"| {name} | {' | '.join(f'{cost / (cost + work):.0%}' for cost in costs)} |")


if __name__ == "__main__":
    main()
