"""Keeping two jobs out of one directory."""

import errno
import fcntl
import logging
import os
import socket
from pathlib import Path
from typing import TextIO

from tfrl.core.errors import InputError

NAME = ".lock"


def lock(folder: Path) -> TextIO:
    """Holds the folder until the returned file is closed. The kernel lets go when the process ends, however it ends."""
    file = (folder / NAME).open("a+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            with file:
                file.seek(0)
                holder = file.read().strip() or "just starting"
            raise InputError(f"{folder} is in use by another job ({holder})") from None
        logging.getLogger("tfrl").warning(f"this file system has no locks: make sure that no other job writes {folder}")
    file.truncate(0)
    file.write(f"process {os.getpid()} on {socket.gethostname()}\n")
    file.flush()
    return file


def is_locked(folder: Path) -> bool:
    try:
        with (folder / NAME).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False
