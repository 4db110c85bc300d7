"""Evaluation plays the very object that it is given, in which training may have an episode under way."""

import weakref
from typing import Any, Protocol


class Borrower(Protocol):
    def interrupt(self) -> None:
        """Hears that its environment is about to be played by another batch."""


_borrowers: weakref.WeakKeyDictionary[Borrower, Any] = weakref.WeakKeyDictionary()


def borrow(instance: Any, borrower: Borrower) -> None:
    """Interrupts whoever else plays the instance, through whichever wrappers."""
    core = getattr(instance, "unwrapped", instance)
    for other, its_core in list(_borrowers.items()):
        if its_core is core and other is not borrower:
            other.interrupt()
    _borrowers[borrower] = core
