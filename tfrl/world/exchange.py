"""The messages of `World.exchange`, between MPI ranks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrl.world.interface import Roles
from tfrl.world.watchdog import Watchdog, poll

_WORK, _ALARM = range(2)  # tags


class Letter(NamedTuple):
    sender: int
    content: Any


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

    def receive(self, wait: bool) -> Letter | None:
        status = self._mpi.Status()
        with self._watchdog.waiting():
            message = poll(lambda: self._comm.improbe(status=status), None if wait else 0)
            if not message:
                return None
            content = message.recv()
        self._received += 1
        if status.tag == _ALARM:
            raise Alarm
        return Letter(status.source, content)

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
    """Rank 0's part. Between pieces of its own work, it takes a round of the messages that have arrived."""
    expected = sum(counts[1:])

    def answer(most: int, wait: bool) -> None:
        nonlocal expected
        for _ in range(min(most, expected)):
            if not (letter := post.receive(wait)):
                return
            roles.consume(letter.content)
            post.send(letter.sender, roles.answer())
            expected -= 1

    for number in range(counts[0]):
        roles.consume(roles.produce(number))
        answer(len(counts) - 1, wait=False)
    answer(expected, wait=True)


def work(post: Post, roles: Roles, count: int, window: int) -> None:
    """Any other rank's part."""
    unanswered = 0
    for number in range(count):
        post.send(0, roles.produce(number))
        unanswered += 1
        while unanswered and (letter := post.receive(wait=unanswered >= window or number == count - 1)):
            roles.adopt(letter.content)
            unanswered -= 1
