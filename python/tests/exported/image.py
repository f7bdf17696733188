"""A copy of some of this process's memory, for another process to map at a known address."""

import ctypes

import numpy as np

ADDRESS = 0x2000_0000_0000
_ALIGNMENT = 64


class Image:
    """Ranges that overlap here overlap in the same way there."""

    def __init__(self, header_bytes, ranges):
        self.data = bytearray(header_bytes)
        self._copies = []
        for start, end in _merged(ranges):
            self.data += bytes((start - len(self.data)) % _ALIGNMENT)
            self._copies.append((start, end, len(self.data)))
            self.data += ctypes.string_at(start, end - start)

    def moved(self, address):
        return next(ADDRESS + at + address - start for start, end, at in self._copies if start <= address <= end)

    def add(self, contents):
        """Gives the address that these bytes have in the other process."""
        self.data += bytes(-len(self.data) % _ALIGNMENT)
        self.data += contents
        return ADDRESS + len(self.data) - len(contents)

    def add_integers(self, integers):
        return self.add(np.array(integers, np.int64).tobytes())

    def copy_back(self, data):
        for start, end, at in self._copies:
            if data[at : at + end - start] != self.data[at : at + end - start]:
                ctypes.memmove(start, data[at : at + end - start], end - start)


def _merged(ranges):
    merged = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged
