"""Writes a checkpoint to storage and reads it back. Only the storage is timed, and not PyTorch's serialization."""

from __future__ import annotations

import os
import time

from .relay import Relay

# Each chunk has its own timeout, so that slow storage is measured and not reported as hung.
CHUNK_BYTES = 16 << 20

# This rate sets the timeout of calls that cannot be split into chunks.
MIN_BYTES_PER_S = 5e6


def timeout_s(relay: Relay, size: int) -> float:
    return round(relay.step_s + size / MIN_BYTES_PER_S)


def write(relay: Relay, path: str, content: memoryview) -> float:
    """Returns the seconds until the data was safely stored."""
    doing = f"writing {path}"
    relay.begin(doing, relay.step_s, cause="checkpoint-failed")
    start = time.perf_counter()
    with open(path, "xb") as file:
        for offset in range(0, len(content), CHUNK_BYTES):
            file.write(content[offset : offset + CHUNK_BYTES])
            relay.begin(doing, relay.step_s, cause="checkpoint-failed")
        relay.begin(doing, timeout_s(relay, len(content)), cause="checkpoint-failed")
        file.flush()
        os.fsync(file.fileno())
        seconds = time.perf_counter() - start
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return seconds


def compare(relay: Relay, path: str, content: memoryview) -> tuple[bool, float]:
    """Whether the file has that content, and the seconds that reading it took."""
    identical, seconds = True, 0.0
    relay.begin(f"reading {path}", relay.step_s, cause="checkpoint-failed")
    with open(path, "rb") as file:
        # The last read is beyond the end, and finds nothing.
        for offset in range(0, len(content) + CHUNK_BYTES, CHUNK_BYTES):
            start = time.perf_counter()
            chunk = file.read(CHUNK_BYTES)
            seconds += time.perf_counter() - start
            identical &= chunk == content[offset : offset + CHUNK_BYTES].tobytes()
            relay.begin(f"reading {path}", relay.step_s, cause="checkpoint-failed")
    return identical, seconds
