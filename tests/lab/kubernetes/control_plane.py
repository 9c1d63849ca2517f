"""The real etcd, API server, controller manager and scheduler, on the controller."""

import contextlib
import importlib.util
import shlex
import signal
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

from .. import processes
from ..errors import LabError, wait_for
from ..filesystem import KUBERNETES_PROGRAMS
from ..hosts import Hosts
from ..layout import CONTROLLER
from .api import PORT, Api, ApiError, url

KUBELET_PORT = 10250
PORTS = (PORT, KUBELET_PORT)
ETCD_PORT = 2379
ETCD = f"http://127.0.0.1:{ETCD_PORT}"
MANAGER = "kube-controller-manager"
DAEMONS = ("etcd", "kube-apiserver", MANAGER, "kube-scheduler")
LOST_AFTER_S = 20


def missing() -> str | None:
    """A sentence that says why the lab cannot run Kubernetes here, or nothing if it can."""
    if not all((KUBERNETES_PROGRAMS / name).exists() for name in (*DAEMONS, "kubectl")):
        return "the lab needs Kubernetes's programs. Install them with: scripts/install-kubernetes build/kubernetes"
    if not importlib.util.find_spec("aiohttp"):
        return f"the lab's Kubernetes needs aiohttp, which {sys.executable} lacks. Use build/venv/bin/python"
    return None


def available() -> bool:
    return missing() is None


def etcd_flags(data: Path) -> list[str]:
    return [
        f"--data-dir={data}",
        f"--listen-client-urls={ETCD}",
        f"--advertise-client-urls={ETCD}",
        "--listen-peer-urls=http://127.0.0.1:2380",
        "--heartbeat-interval=50",
        "--election-timeout=250",
    ]


def server_flags(folder: Path, address: str) -> list[str]:
    """Here and below, the folder is the one that `credentials.write` has filled."""
    certificate, key = folder / "lab.crt", folder / "lab.key"
    return [
        f"--etcd-servers={ETCD}",
        f"--advertise-address={address}",
        f"--secure-port={PORT}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--client-ca-file={certificate}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={certificate}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--kubelet-preferred-address-types=InternalIP",
        "--allow-privileged",
        "--enable-priority-and-fairness=false",
    ]


def client_flags(folder: Path) -> list[str]:
    limits = ["--kube-api-qps=500", "--kube-api-burst=500"]
    return [f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false", "--secure-port=0", *limits]


def manager_flags(folder: Path) -> list[str]:
    return [
        *client_flags(folder),
        f"--root-ca-file={folder}/lab.crt",
        "--controllers=*,-serviceaccount-token-controller",
    ]


class ControlPlane:
    def __init__(self, hosts: Hosts, api: Api) -> None:
        self._hosts = hosts
        self._api = api
        self._folder = hosts.folder / "kubernetes"

    def start_server(self) -> None:
        self._start("etcd", *etcd_flags(Path("/var/lib/etcd")))
        self._await(lambda: self._hosts.listens(CONTROLLER, ETCD_PORT), "etcd")
        self._start(
            "kube-apiserver",
            *server_flags(self._folder, self._api.address),
            # Without this, it would turn kubectl's WebSocket into SPDY, which the lab's kubelet does not speak.
            "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
        )
        self._await(lambda: self._api.get("/readyz"), "kube-apiserver")

    def start_controllers(self) -> None:
        self._start("kube-scheduler", *client_flags(self._folder))
        self.restart_manager()

    def restart_manager(self) -> None:
        """Without a restart, the controller manager's garbage collector takes up to 30 s to learn of a new kind."""
        self._signal(MANAGER, signal.SIGKILL)
        wait_for(lambda: not self._signal(MANAGER, 0), lambda: f"{MANAGER} has survived SIGKILL")
        self._start(
            MANAGER,
            *manager_flags(self._folder),
            "--node-monitor-period=2s",
            f"--node-monitor-grace-period={LOST_AFTER_S}s",
            "--pvclaimbinder-sync-period=2s",
        )
        nobody = {"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": str(uuid.uuid4())}
        orphan = {"metadata": {"name": "orphan", "ownerReferences": [nobody]}}
        self._await(lambda: self._api.create(url("configmaps", "kube-system"), orphan), MANAGER)
        self._await(lambda: not self._api.find(url("configmaps", "kube-system", "orphan")), MANAGER)
        self._await(lambda: self._api.find(url("serviceaccounts", "default", "default")), MANAGER)
        self._await(lambda: self._api.find(url("configmaps", "default", "kube-root-ca.crt")), MANAGER)

    def _start(self, name: str, *flags: str) -> None:
        command = shlex.join([f"/run/kubernetes/{name}", *flags])
        self._hosts.call(CONTROLLER, "sh", "-c", f"GOGC=200 {command} >>/var/log/{name}.log 2>&1 &")
        self._await(lambda: self._signal(name, 0), name, started=False)

    def _signal(self, name: str, number: int) -> int:
        def wanted(pid: int) -> bool:
            return processes.argv(pid)[0] == f"/run/kubernetes/{name}"

        return processes.send({self._hosts.network(CONTROLLER)}, number, wanted)

    def _await(self, condition: Callable[[], object], name: str, started: bool = True) -> None:
        def holds() -> bool:
            with contextlib.suppress(ApiError):
                if condition():
                    return True
            if started and not self._signal(name, 0):
                raise LabError(f"{name} has ended:\n{log.read_text()[-2000:]}")
            return False

        log = self._hosts.path(CONTROLLER, f"/var/log/{name}.log")
        wait_for(holds, lambda: f"{name} is not ready:\n{log.read_text()[-2000:]}", seconds=120)
