"""The whole heap as a graph, and the analyses over it. Importing this loads numpy."""

from __future__ import annotations

import os
from importlib import import_module


def _load_numpy() -> None:
    """OpenBLAS starts a thread per core as it loads. Those spin, and in gdb they would take its signals."""
    name = "OPENBLAS_NUM_THREADS"
    before = os.environ.get(name)
    os.environ[name] = "1"
    try:
        import_module("numpy")
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


_load_numpy()
# glibc gives freed memory back to the kernel, at a cost for each page, once there is more than twice the
# largest block that it has ever freed. After this one, the temporaries of each slice use the same pages.
import_module("numpy").empty(8 << 20, "u1")
