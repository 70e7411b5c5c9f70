"""Giving freed memory back to the system.

The cache's tables are reallocated as pods come and go. glibc keeps the holes that this leaves, so
the process would grow although its data does not.
"""

import asyncio
import ctypes

_INTERVAL = 10.0


async def trim_for_ever() -> None:
    """Only glibc has this call."""
    while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        await asyncio.sleep(_INTERVAL)
        trim(0)
