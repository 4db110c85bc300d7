"""A bonus for leaving the places where an episode has already been: 1 / √(visits to this cell of a grid).

python -m tfrl.run --env MountainCar-v0 --curiosity examples/bonus.py:Counts --cell_size 0.02

It learns nothing, so `reward` is all that it needs. The counts belong to an episode, so they go into the episode's
memory, which tfrl empties at its end and keeps in checkpoints.
"""

import zlib

import numpy as np

import tfrl


class Counts(tfrl.Bonus):
    class Settings(tfrl.Settings):
        cell_size: float = tfrl.setting(0.5, "width of a counted cell, in the observations' own units", above=0)

    def reward(self, steps):
        cells = np.floor(steps.next_observations / self.settings.cell_size).astype(np.int64)
        visits = []
        for memory, cell in zip(steps.memories, cells, strict=True):
            name = zlib.crc32(cell.tobytes())  # short, even for an image
            memory[name] = memory.get(name, 0) + 1
            visits.append(memory[name])
        return 1 / np.sqrt(visits)
