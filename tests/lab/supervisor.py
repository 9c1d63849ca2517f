"""The process that makes a lab's folder and namespaces, and removes them when the lab's owner closes it or dies.

The owner is the process that created the Lab. The supervisor's stdin is a socket on which the owner never writes, so a
read returns only when the owner is done. Process 1 of every host reads the same socket. When it exits, the kernel kills
the rest of that host. The operator's commands stay in the machine's PID namespace, so that the owner can signal them.
The supervisor kills those itself.

It prints one line of JSON: the folder, or an error.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import NoReturn, TextIO

from . import etc_files, filesystem, kernel, processes
from .errors import LabError
from .layout import CONTROLLER, OPERATOR, SWITCH, Layout


def main() -> None:
    layout = Layout(**json.loads(sys.argv[1]))
    owner_socket = socket.socket(fileno=0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: owner_socket.shutdown(socket.SHUT_RD))
    os.umask(0o022)
    with contextlib.ExitStack() as cleanup:
        try:
            folder = _build(layout, cleanup)
        except (OSError, LabError) as error:
            _reply(error=str(error))
        else:
            _reply(folder=str(folder))
            owner_socket.recv(1)


def _reply(**fields: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, f"{json.dumps(fields)}\n".encode())


def _build(layout: Layout, cleanup: contextlib.ExitStack) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="lab-", dir="/run"))
    cleanup.callback(shutil.rmtree, folder)
    for name in ("shared", "hosts", "root", "kubernetes"):
        (folder / name).mkdir()
    etc_files.write(folder, layout)

    inits: dict[str, int] = {}
    networks: list[TextIO] = []
    cleanup.callback(_end_hosts, inits, networks)
    reading, writing = os.pipe()
    for name in [*layout.hosts, SWITCH]:
        pid = kernel.fork_as_init()
        if pid == 0:
            _run_host_init(folder, layout, name, writing)
        inits[name] = pid
    os.close(writing)
    with open(reading) as error_pipe:
        if errors := error_pipe.read():
            raise LabError(errors.splitlines()[0])
    for name, pid in inits.items():
        # While this file is open, the kernel can't reuse the namespace's inode number.
        networks.append(open(f"/proc/{pid}/ns/net"))  # noqa: SIM115
        (folder / "hosts" / name).symlink_to(f"/proc/{pid}")
    return folder


def _run_host_init(folder: Path, layout: Layout, name: str, error_pipe: int) -> NoReturn:
    try:
        kernel.unshare(kernel.NEWNS | kernel.NEWNET | kernel.NEWUTS | kernel.NEWIPC)
        kernel.make_mounts_private()
        socket.sethostname(name)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        with contextlib.suppress(FileNotFoundError):
            Path("/proc/sys/net/bridge/bridge-nf-call-iptables").write_text(
                "0"
            )  # the lab does not need it, and it is slow
        if name == OPERATOR:
            filesystem.build_operator(folder, name, layout.kubernetes)
        else:
            filesystem.build_node(folder, name, layout, layout.kubernetes and name == CONTROLLER)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # survives exec, and makes the kernel reap orphans
        os.execve("/bin/cat", ["cat"], {})
    except BaseException as error:
        os.write(error_pipe, f"{name}: {error}\n".encode())
    finally:
        os._exit(1)


def _end_hosts(inits: dict[str, int], networks: list[TextIO]) -> None:
    for pid in inits.values():
        os.kill(pid, signal.SIGKILL)
    processes.kill({os.fstat(network.fileno()).st_ino for network in networks})
    for pid in inits.values():
        os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
