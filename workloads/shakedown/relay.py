"""A Python worker's channel to its agent.

src/agent/message.c declares the messages. The agent stops a worker that sends an unknown type or key.
"""

from __future__ import annotations

import json
import os
import threading
import time
from typing import Any, Callable, Optional, Tuple

CHANNEL = 3

# Extra time for the first step: libraries load from a cold disk, and cuDNN tries out its kernels.
START_S = 120

# How an overrun is reported: the kind of stop, its cause, and what the process was waiting for.
Overrun = Tuple[str, Optional[str], str]


class Trouble(Exception):
    """An error whose cause, from data/causes, is known."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause, self.detail = cause, detail


def describe(error: BaseException) -> str:
    """The error on one line. A long one keeps both ends, because NCCL and the data loader put the reason last."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text if len(text) <= 600 else f"{text[:300]} ... {text[-295:]}"


class Relay:
    def __init__(self, start: dict[str, Any]) -> None:
        self.rank: int = start["process"]
        self.ranks: int = start["processes"]
        self.local_rank: int = start["first_gpu"]
        self.local_ranks: int = start["local_processes"]
        self.interfaces: str | None = start["nic"]
        self.step_s: float = start["task"]["python"]["hang_timeout_s"]
        self.start_s = self.step_s + START_S
        os.set_inheritable(CHANNEL, False)
        self._answers = open(CHANNEL, "rb", closefd=False)  # noqa: SIM115
        self._writing = threading.Lock()
        self._cause_if_it_dies: str | None = "python-missing"  # src/python/worker.c has already reported it
        self._due: tuple[float, float, Callable[[], Overrun]] | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def _send(self, **message: object) -> None:
        line = json.dumps(message, allow_nan=False, ensure_ascii=False).replace("\\u0000", " ")
        rest = (line + "\n").encode(errors="replace")
        with self._writing:
            while rest:
                rest = rest[os.write(CHANNEL, rest) :]

    def _watch(self) -> None:
        """Reports a missed deadline. The agent would notice it too, but cannot tell a hung rank from one that waits."""
        while True:
            time.sleep(0.2)
            due = self._due
            if due and time.monotonic() > due[0]:
                kind, cause, what = due[2]()
                self.stop(kind, cause, f"{what} for {due[1]:g} s")
                return

    def watch(self, doing: str, within_s: float, overrun: Callable[[], Overrun], if_it_dies: str | None = None) -> None:
        """Starts a step. `if_it_dies` is the cause of a crash or a hang in it, if that is not the node's fault."""
        if if_it_dies != self._cause_if_it_dies:
            self._cause_if_it_dies = if_it_dies
            self.report(cause_if_it_dies=if_it_dies or "")
        self._due = (time.monotonic() + within_s, within_s, overrun)
        self._send(type="doing", doing=doing, within_s=within_s)

    def begin(self, doing: str, within_s: float, cause: str | None = None) -> None:
        """Starts a step that needs no other rank. A missed deadline has `cause`, or else counts as a hang."""
        self.watch(doing, within_s, lambda: ("failed" if cause else "silent", cause, "it made no progress"))

    def begin_importing(self, name: str, cause: str) -> None:
        """An import that hangs or kills the process is the environment's fault, and has `cause`."""
        self.watch(f"importing {name}", self.start_s, lambda: ("failed", cause, "it made no progress"), cause)

    def begin_together(self, doing: str, within_s: float) -> None:
        self.watch(doing, within_s, lambda: ("stalled", None, "it waited for the other ranks"))

    def exchange(self, value: object = None, everyone: bool = False) -> list[Any]:
        """Waits for all ranks, for as long as they keep their own deadlines. With `everyone`, gives their values."""
        self._due = None
        self._send(type="exchange", value=value, everyone=everyone)
        answer = self._answers.readline()
        if not answer:
            raise Trouble("peer-lost", "the job was stopped while this process waited for the others")
        return list(json.loads(answer)["values"])

    def report(self, **fields: object) -> None:
        self._send(type="fact", record=fields)

    def remove_later(self, path: str) -> None:
        """Asks the agent to remove the path, however this process ends."""
        self._send(type="temp_path", path=path)

    def remove_openmp_file_later(self, pid: int) -> None:
        """LLVM's and Intel's OpenMP keep a file for each process, and remove it only at an orderly exit."""
        self.remove_later(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")

    def stop(self, kind: str, cause: str | None, detail: str) -> None:
        self._due = None
        self._send(type="stopped", stop={"kind": kind, "cause": cause, "detail": detail})

    def finish(self) -> None:
        self._due = None
        self._send(type="finished")
