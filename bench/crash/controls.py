"""A few numbers that the harness shares with the kernel that it launched, through a mapped file."""

import ctypes
import mmap

SIDES = ("before", "after", "refused")  # a kill on either side of a commit, or an I/O error in its place


class Controls(ctypes.Structure):
    _fields_ = (
        ("commits_left", ctypes.c_int64),  # until the one that fails; 0 for none
        ("side", ctypes.c_int64),
        ("skipped_ms", ctypes.c_int64),  # how far the kernel's clock is ahead
    )

    @classmethod
    def at(cls, path):
        with path.open("ab+") as file:
            file.truncate(ctypes.sizeof(cls))
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def fail_commit(self, number, side):
        self.side, self.commits_left = SIDES.index(side), number
