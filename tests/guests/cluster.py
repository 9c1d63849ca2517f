"""The class Guests, through which a test boots QEMU guests and runs commands in them."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from lab.errors import LabError, wait_for
from lab.hosts import for_each
from lab.layout import MANAGEMENT, OPERATOR

from .image import READY, USER, Image
from .layout import Layout
from .namespaces import Namespaces
from .network import Network

BOOT_SECONDS = 600


class Guests:
    """A context manager. Wherever a host is named, None means the operator's machine."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.names = layout.names
        self.address = layout.address

    def __enter__(self) -> "Guests":
        if os.geteuid() != 0:
            raise LabError("the guests need namespaces and tap devices, so they must run as root. Try it with sudo")
        self._namespaces = Namespaces()
        try:
            self.folder = self._namespaces.folder
            self.shared = self.folder / "shared"
            self.operator = [*self._namespaces.enter(), f"LAB_SHARED={self.shared}"]
            self.network = Network(self.layout, self.check)
            self._boot()
            for start in self.layout.services:
                start(self)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._namespaces.close()

    def run(self, name: str | None, *argv: object, **options: Any) -> subprocess.CompletedProcess:
        """Runs a command as root, and captures its output as text. The options are those of subprocess.run."""
        words = [str(word) for word in argv]
        if name not in (None, OPERATOR):
            words = [*self._ssh(name), shlex.join(words)]
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 300}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run([*self.operator, *words], **{**defaults, **options})

    def check(self, name: str | None, *argv: object, **options: Any) -> str:
        """Like run, but returns the standard output, and raises LabError if the command fails."""
        done = self.run(name, *argv, **options)
        if done.returncode != 0:
            command = shlex.join(map(str, argv))
            raise LabError(f"on {name or OPERATOR}, {command} exited with {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def start(self, label: str, *argv: object) -> subprocess.Popen:
        """Starts a daemon on the operator's machine. It is killed with the guests, and `log(label)` is its output."""
        return self._namespaces.start([str(word) for word in argv], self._log_path(label))

    def log(self, label: str) -> str:
        """A daemon's output, or a guest's console."""
        return self._log_path(label).read_text(errors="replace")

    def leftovers(self) -> list[str]:
        """One line for each process of shakedown in a guest, and each file in its temporary folders and homes."""
        folders = f"/tmp /var/tmp /dev/shm /root /home/{USER}"
        script = f"pgrep --list-full '^shakedown'; find {folders} -mindepth 1 -path {self.folder} -prune -o -print"
        return [f"{name}: {line}" for name in self.names for line in self.check(name, "sh", "-c", script).splitlines()]

    def _log_path(self, label: str) -> Path:
        return self.folder / f"{label}.log"

    def _ssh(self, name: str, *options: str) -> list[str]:
        """A login is slow under emulation, so the tests' own commands share one connection to each guest."""
        return ["ssh", "-S", f"{self.folder}/{name}.socket", *options, self.address(name, MANAGEMENT)]

    def _boot(self) -> None:
        image = Image(self.layout, self.folder)
        self._namespaces.mount_operator(image.operator_etc)
        self.network.build()

        def boot(name: str) -> None:
            def last_lines() -> str:
                return "\n".join(self.log(name).splitlines()[-60:])

            qemu = self.start(name, *image.qemu(name))
            wait_for(
                lambda: READY in self.log(name) or qemu.poll() is not None,
                lambda: f"{name} has not booted:\n{last_lines()}",
                BOOT_SECONDS,
            )
            if qemu.poll() is not None:
                raise LabError(f"{name} stopped while it booted:\n{last_lines()}")
            # sshd goes into the background before it listens.
            self.start(f"ssh-{name}", *self._ssh(name, "-M", "-N", "-oConnectionAttempts=120"))
            socket = self.folder / f"{name}.socket"
            wait_for(socket.exists, lambda: f"there is no login on {name}: {self.log(f'ssh-{name}')}", BOOT_SECONDS)

        for_each(self.names, boot)
        self.network.shape_rails()
