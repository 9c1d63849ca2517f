"""The control plane and CoreDNS run on the operator's machine, and a kubelet in each guest."""

from pathlib import Path

from lab.errors import wait_for
from lab.filesystem import KUBERNETES_PROGRAMS
from lab.hosts import PATH, for_each
from lab.kubernetes import control_plane, credentials
from lab.kubernetes.api import condition
from lab.kubernetes.kubectl import Kubectl
from lab.layout import OPERATOR

from ..cluster import Guests
from ..layout import Layout
from . import images, node

READY_SECONDS = 600


def missing() -> str | None:
    """A sentence that says why the guests cannot run Kubernetes here, or nothing if they can."""
    if all((KUBERNETES_PROGRAMS / name).exists() for name in (*control_plane.DAEMONS, "kubectl", "kubelet", "coredns")):
        return None
    return "the guests need Kubernetes's programs. Install them with: scripts/install-kubernetes build/kubernetes"


def layout(nodes: int, rate_mbit: float | None = None) -> Layout:
    """Each guest has one rail. It carries the pods' network, and is the RDMA device of the resource rdma/roce."""
    return Layout(
        nodes=nodes,
        rails=1,
        rate_mbit=rate_mbit,
        memory_mb=2048,
        disk_mb=2048,
        packages=["containerd", "runc", "containernetworking-plugins", "python3-grpcio", "python3-six"],
        modules=["veth", "bridge"],
        folders=[KUBERNETES_PROGRAMS],
        files=node.FILES,
        services=[_start],
    )


def _start(guests: Guests) -> None:
    folder = guests.shared / "kubernetes"
    folder.mkdir(mode=0o700)
    credentials.write(folder, guests.address(OPERATOR))
    guests.operator += [f"PATH={KUBERNETES_PROGRAMS}:{PATH}", f"KUBECONFIG={folder}/kubeconfig"]
    guests.operator.append(f"KUBECACHEDIR={guests.folder}/kubectl")
    kube = Kubectl(guests.run)
    _start_control_plane(guests, kube, folder)
    images.write(folder / "images.tar")
    for name in guests.names:
        guests.check(None, "ip", "route", "add", node.pod_network(guests, name), "via", guests.address(name))
    for_each(guests.names, lambda name: node.start(guests, name, folder))

    def unready() -> list[str]:
        ready = [
            each["metadata"]["name"]
            for each in kube.get("nodes")
            if condition(each, "Ready")
            and not each["spec"].get("taints")
            and each["status"]["allocatable"].get(node.RDMA_RESOURCE, "0") != "0"
        ]
        return [name for name in guests.names if name not in ready]

    def logs() -> str:
        return "".join(guests.run(name, "sh", "-c", "tail /var/log/*.log").stdout for name in unready())

    wait_for(lambda: not unready(), lambda: f"{unready()} are not ready:\n{logs()}", READY_SECONDS, pause_s=2)


def _start_control_plane(guests: Guests, kube: Kubectl, folder: Path) -> None:
    def start(name: str, *flags: object) -> None:
        guests.start(name, KUBERNETES_PROGRAMS / name, *flags)

    def await_answer(name: str, *words: str) -> None:
        wait_for(
            lambda: kube.kubectl("get", *words, check=False).returncode == 0,
            lambda: f"{name} is not ready:\n{guests.log(name)[-2000:]}",
            READY_SECONDS,
            pause_s=1,
        )

    address = guests.address(OPERATOR)
    start("etcd", *control_plane.etcd_flags(Path("/run/etcd")))
    start("kube-apiserver", *control_plane.server_flags(folder, address))
    await_answer("kube-apiserver", "--raw=/readyz")
    start("kube-scheduler", *control_plane.client_flags(folder))
    # A kubelet under emulation can be late with its heartbeat.
    start(control_plane.MANAGER, *control_plane.manager_flags(folder), "--node-monitor-grace-period=5m")
    plugins = f"bind {address}\nerrors\nkubernetes cluster.local {{\nkubeconfig {folder}/kubeconfig lab\n}}"
    (folder / "Corefile").write_text(f".:53 {{\n{plugins}\n}}\n")
    start("coredns", "-conf", folder / "Corefile")
    await_answer(control_plane.MANAGER, "serviceaccount", "default")
