"""The records of TensorBoard's files: a length and its checksum, then the content and its checksum."""

import functools
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
_CASTAGNOLI = 0x82F63B78
_BLOCK = 1024
_ONES = 0xFFFFFFFF


def record(content: bytes) -> bytes:
    length = _LENGTH.pack(len(content))
    return length + _checksum(length) + content + _checksum(content)


def whole_records(file: BinaryIO, stop: int) -> Iterator[tuple[bytes, int]]:
    """Each content and where its record ends, from the file's position to byte `stop` or to the first damage."""
    end = file.tell()
    while (end := end + _LENGTH.size + 2 * _CHECKSUM.size) <= stop:
        length = file.read(_LENGTH.size)
        if file.read(_CHECKSUM.size) != _checksum(length):
            return
        (size,) = _LENGTH.unpack(length)
        if (end := end + size) > stop:
            return
        content = file.read(size)
        if file.read(_CHECKSUM.size) != _checksum(content):
            return
        yield content, end


def crc32c(content: bytes) -> int:
    """TensorBoard's own takes a byte at a time in Python. A CRC is linear, so a block's bytes are looked up at once."""
    table, rows = _table(), np.arange(0, 256 * _BLOCK, 256)
    remainder = _ONES
    for start in range(0, len(content), _BLOCK):
        block = content[start : start + _BLOCK]
        size = len(block)
        mixed = (int.from_bytes(block[:4], "little") ^ remainder).to_bytes(4, "little")[:size] + block[4:]
        effects = table.take(rows[-size:] + np.frombuffer(mixed, np.uint8))
        remainder = int(np.bitwise_xor.reduce(effects)) ^ (remainder >> 8 * size)
    return remainder ^ _ONES


@functools.cache
def _table() -> np.ndarray:
    """What each value of a byte adds to the remainder, at each place in a block, [place · 256 + value]."""
    last = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        last = (last >> 1) ^ (last & 1) * np.uint32(_CASTAGNOLI)
    rows = [last]
    while len(rows) < _BLOCK:
        rows.append(last[rows[-1] & 0xFF] ^ (rows[-1] >> 8))
    return np.concatenate(rows[::-1])


def _checksum(content: bytes) -> bytes:
    crc = crc32c(content)
    return _CHECKSUM.pack((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & _ONES)
