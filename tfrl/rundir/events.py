"""TensorBoard's event files, written directly so that they can be cut back to where a checkpoint left them."""

import logging
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from tfrl.core.endings import heartbeat
from tfrl.core.writing import append, explained
from tfrl.rundir.records import record, whole_records
from tfrl.rundir.tags import with_column_tags, with_plain_tags

_PATTERN = "events.out.tfevents.*.tfrl"


class EventLog:
    def __init__(self, folder: Path, keep_bytes: Mapping[str, int], has_plain_tags: bool = True) -> None:
        """Cuts the earlier files to the given sizes, and starts a new one, which a running TensorBoard will notice."""
        self._folder, self.has_plain_tags = folder, has_plain_tags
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
        tagged = with_plain_tags(values) if self.has_plain_tags else with_column_tags(values)
        entries = [Summary.Value(tag=tag, simple_value=value) for tag, value in tagged.items() if not math.isnan(value)]
        self._summarize(step, Summary(value=entries))

    def hyperparameters(self, settings: Mapping[str, Any]) -> None:
        """With an empty id, the HParams table names its row after the run's folder instead of a digest."""
        plain = {name: value if isinstance(value, int | float) else str(value) for name, value in settings.items()}
        self._summarize(0, Summary.FromString(hparams_pb(plain, trial_id="").SerializeToString()))

    def text(self, step: int, tag: str, text: str) -> None:
        """Indented, so that TensorBoard shows it as it is and not as Markdown."""
        self._summarize(step, text_pb(tag, "    " + " ".join(text.encode(errors="replace").decode().split())))

    def animation(self, step: int, tag: str, gif: bytes, height: int, width: int) -> None:
        image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=gif)
        self._summarize(step, Summary(value=[Summary.Value(tag=tag, image=image)]))

    def histograms(self, step: int, arrays: Mapping[str, np.ndarray]) -> None:
        entries = [Summary.Value(tag=tag, histo=_histogram(array)) for tag, array in arrays.items()]
        self._summarize(step, Summary(value=entries))

    def _summarize(self, step: int, summary: Summary) -> None:
        self._write(Event(wall_time=time.time(), step=step, summary=summary))

    def _write(self, event: Event) -> None:
        append(self.path, record(event.SerializeToString()))


@dataclass(frozen=True)
class Animation:
    step: int
    tag: str
    gif: bytes


class AnimationTail:
    """The animations in a folder of event files that another process writes, each once."""

    def __init__(self, folder: Path, after: int) -> None:
        self._folder, self._after = folder, after
        self._offsets: dict[Path, int] = {}

    def read(self, until: int) -> list[Animation]:
        found = []
        for path in sorted(self._folder.glob(_PATTERN)):
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                for content, end in whole_records(file, path.stat().st_size):
                    event = Event.FromString(content)
                    if event.step > until:
                        break
                    self._offsets[path] = end
                    images = [each for each in event.summary.value if each.HasField("image")]
                    found += [Animation(event.step, each.tag, each.image.encoded_image_string) for each in images]
        return [each for each in found if each.step > self._after and each.gif.startswith(b"GIF")]


def _whole_bytes(path: Path, most: int) -> int:
    """How far, up to `most` bytes, a file's records pass their checksums. TensorBoard reads no further than that."""
    whole = 0
    with path.open("rb") as file:
        for _, end in whole_records(file, min(most, path.stat().st_size)):
            whole = end
            heartbeat.beat()
    return whole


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
