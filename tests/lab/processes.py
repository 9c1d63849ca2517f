"""Finds and signals processes. They are selected only by network namespace, so none outside the lab is touched."""

import contextlib
import os
import signal
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from .errors import LabError, wait_for

Filter = Callable[[int], bool]


class Process(NamedTuple):
    node: str
    pid: int  # as the machine numbers it
    argv: list[str]


def namespace(pid: int | str, kind: str = "net") -> int | None:
    """None for a process that has exited."""
    try:
        return os.stat(f"/proc/{pid}/ns/{kind}").st_ino
    except OSError:
        return None


def read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def argv(pid: int) -> list[str]:
    return read(pid, "cmdline").rstrip("\0").split("\0")


def members(networks: Collection[int]) -> dict[int, int]:
    """Maps the id of each process in one of these network namespaces to its namespace."""
    if namespace("self") in networks:
        raise LabError("refusing to treat the caller's own network namespace as a lab's")
    found = ((int(entry), namespace(entry)) for entry in os.listdir("/proc") if entry.isdigit())
    return {pid: network for pid, network in found if network is not None and network in networks}


def send(networks: Collection[int], number: int, wanted: Filter = lambda _: True) -> int:
    """Returns how many processes were signalled."""
    count = 0
    for pid, network in members(networks).items():
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            # The handle is opened before the check, so the signal can't reach a later process with the same id.
            handle = os.open(f"/proc/{pid}", os.O_DIRECTORY)
            try:
                if namespace(pid) == network and wanted(pid):
                    signal.pidfd_send_signal(handle, number)
                    count += 1
            finally:
                os.close(handle)
    return count


def stop(networks: Collection[int], wanted: Filter) -> None:
    def running(pid: int) -> bool:
        # A parent that waits in vfork for a stopped child stays in state D, with the signal pending.
        return wanted(pid) and read(pid, "stat").rpartition(") ")[2][:1] not in ("T", "t", "D")

    send(networks, signal.SIGSTOP, wanted)
    wait_for(lambda: not send(networks, signal.SIGSTOP, running), lambda: "some processes have not stopped")


def kill(networks: Collection[int], wanted: Filter = lambda _: True) -> None:
    wait_for(lambda: not send(networks, signal.SIGKILL, wanted), lambda: "some processes have survived SIGKILL")
