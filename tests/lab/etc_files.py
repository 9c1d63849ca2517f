"""Writes the files of the lab's overlay on /etc, and of the operator's home."""

import os
import stat
import uuid
from pathlib import Path

from . import slurm, ssh
from .layout import MANAGEMENT, NODE_HOME, OPERATOR, OPERATOR_HOME, SWITCH, Layout

OPEN_MPI = f"""
oob_tcp_if_include = {MANAGEMENT}
orte_tmpdir_base = /run
hwloc_base_binding_policy = none
mpi_yield_when_idle = 1
"""


def write(folder: Path, layout: Layout) -> None:
    keys = ssh.make_keys(folder)
    _write_files(folder / "etc", {**_names(layout), **_open_mpi(), **ssh.system_files(keys)})
    _write_files(folder / "home", ssh.home_files(keys))
    if layout.slurm:
        _write_files(folder / "etc", slurm.system_files(layout))
    else:
        os.mknod(folder / "etc/slurm", stat.S_IFCHR, 0)  # a whiteout, which hides the machine's own Slurm settings
    for name in [*layout.hosts, SWITCH]:
        files = {
            "hostname": f"{name}\n",
            "machine-id": f"{uuid.uuid4().hex}\n",
            "passwd": _passwd(OPERATOR_HOME if name == OPERATOR else NODE_HOME),
        }
        _write_files(folder / "etc-of" / name, files)


def _write_files(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(0o600 if name.endswith(("key", "id_ed25519")) else 0o644)


def _names(layout: Layout) -> dict[str, str]:
    return {
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{layout.address(name)} {name}\n" for name in layout.hosts),
        "nsswitch.conf": "".join(f"{kind}: files\n" for kind in "passwd group shadow hosts services protocols".split()),
        # For programs that ask DNS themselves. Nothing listens there, so they are refused at once.
        "resolv.conf": "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n",
        "shadow": "root:*:::::::\n",
    }


def _passwd(home: str) -> str:
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
    return "\n".join([f"root:x:0:0:root:{home}:/bin/sh", *others, ""])


def _open_mpi() -> dict[str, str]:
    name = "openmpi/openmpi-mca-params.conf"
    packaged = Path("/etc", name)
    return {name: (packaged.read_text() if packaged.exists() else "") + OPEN_MPI}
