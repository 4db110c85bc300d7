"""The messages of `World.exchange`, between MPI ranks.

Nothing here asks what has arrived so far. Each rank waits for a particular message at a particular point, so the ranks
work at the same time, yet how stale a gradient or an actor's weights are does not depend on the machine's load.
"""

from collections.abc import Sequence
from typing import Any

from tfrl.world.interface import Roles
from tfrl.world.watchdog import Watchdog, poll

_WORK, _ALARM = range(2)  # tags


class Alarm(Exception):
    """Another rank has failed."""


class Post:
    """Sends without waiting, and counts, so that a failed exchange can leave no message behind for the next."""

    def __init__(self, mpi: Any, comm: Any, watchdog: Watchdog) -> None:
        self._mpi, self._comm, self._watchdog = mpi, comm, watchdog
        self._requests: list[Any] = []
        self.sent, self._received = [0] * comm.size, 0

    def send(self, rank: int, content: Any, tag: int = _WORK) -> None:
        self._requests = [request for request in self._requests if not request.Test()]
        self._requests.append(self._comm.isend(content, rank, tag))
        self.sent[rank] += 1

    def receive(self, sender: int) -> Any:
        """Waits for this rank's next message, or for anyone's alarm."""
        status, probe = self._mpi.Status(), self._comm.improbe
        with self._watchdog.waiting():
            content = poll(lambda: probe(sender, _WORK, status) or probe(tag=_ALARM, status=status)).recv()
        self._received += 1
        if status.tag == _ALARM:
            raise Alarm
        return content

    def sound_alarm(self) -> None:
        for rank in range(self._comm.size):
            if rank != self._comm.rank:
                self.send(rank, None, _ALARM)

    def close(self, sent_by_rank: Sequence[Sequence[int]]) -> None:
        """Discards what has not been read."""
        for _ in range(sum(sent[self._comm.rank] for sent in sent_by_rank) - self._received):
            self._comm.recv()
        self._mpi.Request.Waitall(self._requests)


def serve(post: Post, roles: Roles, counts: Sequence[int]) -> None:
    """Rank 0's part."""
    for number in range(max(counts)):
        if number < counts[0]:
            roles.consume(roles.produce(number))
        for rank in range(1, len(counts)):
            if number < counts[rank]:
                roles.consume(post.receive(rank))
                post.send(rank, roles.answer())


def work(post: Post, roles: Roles, count: int, window: int) -> None:
    """Any other rank's part."""
    for number in range(count):
        if number >= window:
            roles.adopt(post.receive(0))
        post.send(0, roles.produce(number))
    for _ in range(min(count, window)):
        roles.adopt(post.receive(0))
