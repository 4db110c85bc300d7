"""TensorBoard's event files, written directly so that they can be cut back to where a checkpoint left them."""

import io
import logging
import math
import os
import struct
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter, masked_crc32c

from tfrl.core.endings import heartbeat
from tfrl.rundir.writing import append, explained

_PATTERN = "events.out.tfevents.*.tfrl"
_HEAD, _TAIL = struct.Struct("<QI"), struct.Struct("<I")  # around a record: its length and two checksums

# TensorBoard sorts its groups by name and opens only the first two, so these are repeated in one that comes first.
_OVERVIEW = ("episode_return", "eval/episode_return", "episode/success", "eval/success", "steps_per_second")


class EventLog:
    def __init__(self, folder: Path, keep_bytes: Mapping[str, int]) -> None:
        """Cuts the earlier files to the given sizes, and starts a new one, which a running TensorBoard will notice."""
        self._folder = folder
        with explained(folder):
            folder.mkdir(exist_ok=True)
            present = self.sizes()
            whole = {name: _whole_bytes(folder / name, keep_bytes[name]) for name in present.keys() & keep_bytes}
            for name, size in present.items():
                if name not in whole:
                    (folder / name).unlink()
                elif size > whole[name]:
                    os.truncate(folder / name, whole[name])
        if damaged := [name for name, size in keep_bytes.items() if whole.get(name, 0) < size]:
            logging.getLogger("tfrl").warning(
                f"{folder} has lost events of {', '.join(damaged)}, so TensorBoard's curves will have a gap"
            )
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


def _whole_bytes(path: Path, most: int) -> int:
    """How far, up to `most` bytes, a file's records pass their checksums. TensorBoard reads no further than that."""
    end, most = 0, min(most, path.stat().st_size)
    with path.open("rb") as file:
        while end + _HEAD.size <= most:
            head = file.read(_HEAD.size)
            length, checksum = _HEAD.unpack(head)
            next_end = end + _HEAD.size + length + _TAIL.size
            if next_end > most or checksum != masked_crc32c(head[:8]):
                break
            if masked_crc32c(file.read(length)) != _TAIL.unpack(file.read(_TAIL.size))[0]:
                break
            end = next_end
            heartbeat.beat()
    return end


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
