"""Keeps the peak memory of building an engine from staying with the process."""

import ctypes
import sys


def release_memory() -> None:
    """glibc would keep the hundreds of MB that torch and the exporter have finished with."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
