"""Starts sshd on every node, with keys that are valid only in this lab."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from . import processes
from .hosts import Hosts, for_each, program

PORT = 22

# The algorithms that cost the least CPU for each login.
ALGORITHMS = """\
KexAlgorithms curve25519-sha256
HostKeyAlgorithms ssh-ed25519
Ciphers aes128-gcm@openssh.com
"""

SERVER = f"""\
{ALGORITHMS}\
AddressFamily inet
HostKey /etc/ssh/lab_host_key
AuthorizedKeysFile /etc/ssh/lab_authorized_keys
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
StrictModes no
UsePAM no
UseDNS no
PrintMotd no
PrintLastLog no
MaxStartups 1000
PidFile none
Subsystem sftp internal-sftp
"""

CLIENT = f"""\
{ALGORITHMS}\
UpdateHostKeys no
IdentitiesOnly yes
IdentityFile /etc/ssh/lab_user_key
"""


class Keys(NamedTuple):
    host_private: str
    host_public: str
    user_private: str
    user_public: str


def make_keys(folder: Path) -> Keys:
    texts = []
    for path in (folder / "host_key", folder / "user_key"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path], check=True)
        texts += [path.read_text(), path.with_suffix(".pub").read_text()]
    return Keys(*texts)


def system_files(keys: Keys) -> dict[str, str]:
    """Nodes have their key in /etc, so that their homes start empty and a fault can cover them."""
    return {
        "ssh/sshd_config": SERVER,
        "ssh/ssh_config": CLIENT,
        "ssh/ssh_known_hosts": f"* {keys.host_public}",
        "ssh/lab_host_key": keys.host_private,
        "ssh/lab_authorized_keys": keys.user_public,
        "ssh/lab_user_key": keys.user_private,
    }


def home_files(keys: Keys) -> dict[str, str]:
    return {".ssh/config": "IdentityFile ~/.ssh/id_ed25519\n", ".ssh/id_ed25519": keys.user_private}


def start(hosts: Hosts) -> None:
    """Starts sshd wherever it is not running."""

    def serve(name: str) -> None:
        hosts.path(name, "/run/sshd").mkdir(mode=0o755, exist_ok=True)
        hosts.serve(name, PORT, "sshd", "-E", "/var/log/sshd.log")

    for_each(hosts.layout.names, serve)


def is_listener(pid: int) -> bool:
    title = processes.argv(pid)[0]
    return title.startswith("sshd: ") and "[listener]" in title
