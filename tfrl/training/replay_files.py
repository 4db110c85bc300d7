"""A replay's slots on disk. Each is written once, by the rank that holds it, and checkpoints name the files.

Ranks that cannot see the run directory pass their files' contents through rank 0, one at a time.
"""

import functools
import secrets
from collections.abc import Sequence
from pathlib import Path

from tfrl.core.data import State
from tfrl.core.endings import heartbeat
from tfrl.core.errors import InputError
from tfrl.core.writing import PARTIAL_SUFFIX, explained
from tfrl.replay.sampling import Replay
from tfrl.rundir.archive import read_archive, write_archive
from tfrl.world import World

FILE_BYTES = 64 * 2**20


class ReplayFiles:
    """All ranks call each method together."""

    def __init__(self, folder: Path, world: World) -> None:
        self._folder, self._world = folder, world
        self._files: dict[int, list[tuple[str, int, int]]] = {}  # by ring: a name, its first slot, and the next file's

    def save(self, replay: Replay, step: int) -> list[State]:
        """Writes the slots that are new. Returns the rest of each ring's state, with the list of its files."""
        store, new, states = replay.store, [], replay.state(with_columns=False)
        for ring, state in enumerate(states):
            oldest = state["slots"]["written"] - len(state["slots"]["ages"])
            files = [each for each in self._files.get(ring, ()) if each[2] > oldest]
            for start, stop, columns in store.pieces(ring, files[-1][2] if files else oldest, FILE_BYTES):
                files.append((f"step-{step:010d}-env-{store.envs[ring]}-slot-{start}.npz", start, stop))
                new.append((files[-1][0], columns))
            state["files"] = self._files[ring] = files
        counts, world = self._world.gather(len(new)), self._world
        for name, columns in new if world.rank not in self._remote_ranks else ():
            self._write(name, columns)
        for rank in self._remote_ranks:
            for number in range(counts[rank]):
                if sent := world.collect(new[number] if world.rank == rank else None):
                    self._write(*sent[rank])  # type: ignore[misc]
        return states

    def load(self, replay: Replay, states: Sequence[State | None]) -> bool:
        """Into an empty replay. Returns whether every ring is whole; any other starts empty."""
        replay.load_state(states)
        self._files = {ring: state.get("files", []) for ring, state in enumerate(states) if state}
        wanted, lost = [(ring, *file) for ring, files in self._files.items() for file in files], set()

        def fill(number: int, columns: State | None) -> None:
            ring, _, start, stop = wanted[number]
            if columns is None:
                lost.add(ring)
            else:
                replay.store.fill(ring, start, {name: values[: stop - start] for name, values in columns.items()})

        names, world = self._world.gather([name for _, name, _, _ in wanted]), self._world
        for number, name in enumerate(names[world.rank] if world.rank not in self._remote_ranks else ()):
            fill(number, self._read(name))
        for rank in self._remote_ranks:
            for number, name in enumerate(names[rank]):
                columns = self._read(name) if world.rank == 0 else None
                columns = world.scatter([columns if each == rank else None for each in range(world.size)])
                if world.rank == rank:
                    fill(number, columns)
        for ring in lost:
            replay.forget(ring)
            del self._files[ring]
        return all(states) and not lost

    @functools.cached_property
    def _remote_ranks(self) -> list[int]:
        """Those that do not find a file which rank 0 has just made."""
        mark = self._folder / self._world.broadcast(f".{secrets.token_hex()}{PARTIAL_SUFFIX}")
        if self._world.rank == 0:
            with explained(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                mark.touch()
        self._world.gather(None)
        found = self._world.gather(mark.exists())
        if self._world.rank == 0:
            mark.unlink()
        return [rank for rank, is_found in enumerate(found) if not is_found]

    def _write(self, name: str, columns: State) -> None:
        write_archive(self._folder / name, columns)
        heartbeat.beat()

    def _read(self, name: str) -> State | None:
        heartbeat.beat()
        try:
            return read_archive(self._folder / Path(name).name)
        except InputError:
            return None
