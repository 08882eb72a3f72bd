"""Keeps down the memory that building an engine takes. Most of it needs glibc."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # mallopt's parameters
MIB = 2**20


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), name):
        getattr(libc, name)(*arguments)


def release_memory() -> None:
    """glibc would keep the hundreds of MB that torch and the exporter have finished with."""
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    _glibc("malloc_trim", 0)


@contextmanager
def prompt_release() -> Iterator[None]:
    """Large blocks go back as soon as they are freed, so that two threads do not each hoard them.

    That costs page faults. So it ends on the thresholds that glibc raises itself towards.
    """
    _glibc("mallopt", MMAP_THRESHOLD, 2 * MIB)
    try:
        yield
    finally:
        _glibc("mallopt", MMAP_THRESHOLD, 32 * MIB)
        _glibc("mallopt", TRIM_THRESHOLD, 64 * MIB)
