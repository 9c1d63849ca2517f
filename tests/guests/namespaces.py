"""The namespaces that hold the guests' switches and the operator's machine. They have no route out."""

import subprocess
import tempfile
from pathlib import Path

from lab.errors import LabError
from lab.hosts import PATH, program
from lab.layout import OPERATOR

from .programs import call

# Its standard input is a pipe that closes when the owner ends, even by SIGKILL. Then `cat`, which is process 1,
# exits, the kernel kills every process in its namespace, and the folder is removed.
SUPERVISOR = """
unshare --net --mount --uts --pid --fork sh -c '
    read -r pid _ </proc/self/stat
    echo $pid
    exec env --ignore-signal=CHLD cat'
rm -rf --one-file-system "$0"
"""

# /root/.ssh is covered so that only the guests' own keys and settings are used.
OPERATOR_MOUNTS = f"""
hostname {OPERATOR}
mount -t sysfs sysfs /sys
mount -t tmpfs -o mode=755 run /run
[ ! -d /root/.ssh ] || mount -t tmpfs -o mode=700 ssh /root/.ssh
mount -t overlay -o "lowerdir=$0:/etc" etc /etc
"""


class Namespaces:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="guests-", dir="/tmp"))
        self.folder.chmod(0o755)
        self._supervisor = subprocess.Popen(
            ["/bin/sh", "-c", SUPERVISOR, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
            start_new_session=True,
        )
        self._init = self._supervisor.stdout.readline().decode().strip()
        self._started: list[subprocess.Popen] = []
        if not self._init:
            self.close()
            raise LabError("could not make the namespaces for the guests")

    def enter(self, *more: str) -> list[str]:
        """A prefix that execs a command in these namespaces, in the caller's folder."""
        nsenter = [program("nsenter"), f"--target={self._init}", "--net", "--mount", "--uts", *more]
        return ["/bin/sh", "-c", f'exec {" ".join(nsenter)} env --chdir="$PWD" "$@"', OPERATOR]

    def mount_operator(self, etc: Path) -> None:
        call(*self.enter(), "sh", "-ec", OPERATOR_MOUNTS, etc)

    def start(self, argv: list[str], log: Path) -> subprocess.Popen:
        with open(log, "ab") as output:
            process = subprocess.Popen(
                [*self.enter("--pid"), *argv],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._started.append(process)
        return process

    def close(self) -> None:
        self._supervisor.communicate(timeout=120)
        for process in self._started:
            process.wait()
