"""Starts and stops the supervisor of a lab's namespaces, and runs commands in them."""

import dataclasses
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import processes
from .errors import LabError, wait_for
from .layout import NODE_HOME, OPERATOR, OPERATOR_HOME, Layout

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NAMESPACES = {"net": "net", "mount": "mnt", "uts": "uts", "ipc": "ipc", "pid": "pid"}


def program(name: str) -> str:
    path = shutil.which(name, path=PATH)
    if not path:
        raise LabError(f"the lab needs the program {name}. Install it with: scripts/install-packages test")
    return path


def for_each(names: Iterable[str], action: Callable[[str], object]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, names))


class Hosts:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._nsenter = program("nsenter")
        self._owner_socket, supervisor_end = socket.socketpair()
        with supervisor_end:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-S", "-m", f"{__package__}.supervisor", json.dumps(dataclasses.asdict(layout))],
                cwd=Path(__file__).resolve().parents[1],
                stdin=supervisor_end,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        try:
            with self._supervisor.stdout as replies:
                reply = json.loads(replies.readline() or '{"error": "its supervisor died"}')
            if "error" in reply:
                raise LabError(f"could not make the lab's namespaces: {reply['error']}")
        except BaseException:
            self.close()
            raise
        self.folder = Path(reply["folder"])

    def close(self) -> None:
        with self._owner_socket:
            self._owner_socket.shutdown(socket.SHUT_WR)
        if self._supervisor.wait(timeout=120) != 0:
            raise LabError(f"the lab's supervisor ended with status {self._supervisor.returncode}")

    def _proc(self, name: str) -> Path:
        """A link to the host's process 1. It is removed with the lab, so an old prefix can't enter another process."""
        return self.folder / "hosts" / name

    def init(self, name: str) -> int:
        return int(self._proc(name).readlink().name)

    def network(self, name: str) -> int:
        return (self._proc(name) / "ns/net").stat().st_ino

    def path(self, name: str, path: str | Path) -> Path:
        inside = Path(path)
        if inside.parts[:1] == ("~",):
            inside = Path(OPERATOR_HOME if name == OPERATOR else NODE_HOME, *inside.parts[1:])
        return self._proc(name) / "root" / str(inside).lstrip("/")

    def enter(self, name: str, kinds: Iterable[str] = NAMESPACES) -> list[str]:
        return [self._nsenter, *(f"--{kind}={self._proc(name)}/ns/{NAMESPACES[kind]}" for kind in kinds)]

    def call(self, name: str, *argv: str, stdin: str = "", kinds: Iterable[str] = NAMESPACES) -> str:
        """Runs one of the lab's own commands, which has to succeed, and returns its output."""
        done = subprocess.run(
            [*self.enter(name, kinds), program(argv[0]), *argv[1:]],
            input=stdin,
            env={"PATH": PATH},
            text=True,
            capture_output=True,
            timeout=120,
            start_new_session=True,
        )
        if done.returncode != 0:
            raise LabError(f"`{' '.join(argv)}` failed on {name}: {done.stderr.strip()}")
        return done.stdout

    def listens(self, name: str, port: int) -> bool:
        return f":{port:04X} 00000000:0000 0A" in processes.read(self.init(name), "net/tcp")

    def serve(self, name: str, port: int, *argv: str) -> None:
        """Starts a daemon, which logs to /var/log/PROGRAM.log, unless its port is being served already."""
        if self.listens(name, port):
            return
        self.call(name, *argv)
        log = self.path(name, f"/var/log/{argv[0]}.log")
        wait_for(
            lambda: self.listens(name, port),
            lambda: f"{argv[0]} is not listening on {name}:\n{log.read_text()[-2000:] if os.path.exists(log) else ''}",
            seconds=30,
        )
