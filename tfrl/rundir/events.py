"""TensorBoard's event files, written directly so that they can be cut back to where a checkpoint left them."""

import io
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from tfrl.rundir.writing import append, explained

_PATTERN = "events.out.tfevents.*.tfrl"

# TensorBoard sorts its groups by name and opens only the first two, so these are repeated in one that comes first.
_OVERVIEW = ("episode_return", "eval/episode_return", "episode/success", "eval/success", "steps_per_second")


class EventLog:
    def __init__(self, folder: Path, keep_bytes: Mapping[str, int]) -> None:
        """Cuts the earlier files to the given sizes, and starts a new one, which a running TensorBoard will notice."""
        self._folder = folder
        with explained(folder):
            folder.mkdir(exist_ok=True)
            for name, size in self.sizes().items():
                if name not in keep_bytes:
                    (folder / name).unlink()
                elif size > keep_bytes[name]:
                    os.truncate(folder / name, keep_bytes[name])
        self.path = folder / _PATTERN.replace("*", f"{int(time.time())}.{len(keep_bytes):04d}")
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self._folder.glob(_PATTERN)}

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        tagged = {**values, **{f"0_overview/{tag.replace('/', '_')}": values.get(tag, math.nan) for tag in _OVERVIEW}}
        entries = [Summary.Value(tag=tag, simple_value=value) for tag, value in tagged.items() if not math.isnan(value)]
        self._summarize(step, Summary(value=entries))

    def hyperparameters(self, settings: Mapping[str, Any]) -> None:
        plain = {name: value if isinstance(value, int | float) else str(value) for name, value in settings.items()}
        self._summarize(0, Summary.FromString(hparams_pb(plain).SerializeToString()))

    def animation(self, step: int, tag: str, gif: bytes, height: int, width: int) -> None:
        image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=gif)
        self._summarize(step, Summary(value=[Summary.Value(tag=tag, image=image)]))

    def histograms(self, step: int, arrays: Mapping[str, np.ndarray]) -> None:
        entries = [Summary.Value(tag=tag, histo=_histogram(array)) for tag, array in arrays.items()]
        self._summarize(step, Summary(value=entries))

    def _summarize(self, step: int, summary: Summary) -> None:
        self._write(Event(wall_time=time.time(), step=step, summary=summary))

    def _write(self, event: Event) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        append(self.path, record.getvalue())


def _histogram(array: np.ndarray) -> HistogramProto:
    values = array.astype(np.float64).ravel()
    counts, edges = np.histogram(values, bins=30)
    return HistogramProto(
        min=values.min(),
        max=values.max(),
        num=values.size,
        sum=values.sum(),
        sum_squares=np.square(values).sum(),
        bucket_limit=edges[1:],
        bucket=counts,
    )
