"""Keys, certificates and kubeconfigs that are valid only in one lab."""

import base64
import json
import secrets
import subprocess
from collections.abc import Iterable
from pathlib import Path

from ..errors import LabError
from ..hosts import program
from ..layout import OPERATOR_HOME
from .api import PORT, Object

KUBECONFIG = f"{OPERATOR_HOME}/.kube/config"
CONTEXT = "lab"


def write(folder: Path, server: str, others: Iterable[str] = ()) -> None:
    """One certificate is the authority, and also every server's own. The servers are given by their addresses."""
    addresses = ",".join(f"IP:{address}" for address in [server, *others])
    _certify(folder / "lab", "lab", "-addext", f"subjectAltName={addresses}")
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "access").write_text(f"{server} {token}\n")
    (folder / "kubeconfig").write_text(kubeconfig(folder, {}))


def make_user(folder: Path, name: str) -> Object:
    authority = ("-CA", folder / "lab.crt", "-CAkey", folder / "lab.key")
    _certify(folder / "user", name, *authority, "-addext", "basicConstraints=critical,CA:FALSE")
    return {"client-certificate-data": _encoded(folder / "user.crt"), "client-key-data": _encoded(folder / "user.key")}


def kubeconfig(folder: Path, users: dict[str, Object]) -> str:
    """Each user has a context of the same name."""
    address, token = (folder / "access").read_text().split()
    server = {"server": f"https://{address}:{PORT}", "certificate-authority-data": _encoded(folder / "lab.crt")}
    users = {CONTEXT: {"token": token}, **users}
    contexts = ((name, {"cluster": CONTEXT, "user": name, "namespace": "default"}) for name in users)
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": _named("cluster", [(CONTEXT, server)]),
            "users": _named("user", users.items()),
            "contexts": _named("context", contexts),
        }
    )


def _named(key: str, pairs: Iterable[tuple[str, Object]]) -> list[Object]:
    return [{"name": name, key: value} for name, value in pairs]


def _encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def _certify(stem: Path, name: str, *options: str | Path) -> None:
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{stem}.key")
    argv = [program("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{stem}.crt", *options]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise LabError(f"openssl could not make a certificate for {name!r}: {done.stderr.strip()}")
