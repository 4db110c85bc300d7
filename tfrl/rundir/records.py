"""The records of TensorBoard's files: a length and its checksum, then the content and its checksum."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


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


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return _CHECKSUM.pack((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)
