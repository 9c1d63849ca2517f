"""Cluster DNS, as each pod's /etc/hosts."""

import os
from pathlib import Path

from .api import Object

BROKEN = "dns-is-broken"
SLICES = "?labelSelector=service.kubernetes.io/headless"
HEADING = "# Services\n"


def hostname(pod: Object) -> str:
    spec = pod["spec"]
    return spec["nodeName"] if spec.get("hostNetwork") else spec.get("hostname") or pod["metadata"]["name"][:63]


def write_hosts(path: Path, pod: Object, address: str, slices: list[Object]) -> None:
    """Rewrites the file in place and never shortens it, because containers may be reading it through a mount."""
    records = "".join(_records(pod, slices))
    text = "127.0.0.1 localhost\n" + "".join(_own_lines(pod, address)) + (HEADING + records if records else "")
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "w") as file:
        file.write(text.ljust(os.fstat(file.fileno()).st_size, "\n"))


def has_records(path: Path) -> bool:
    try:
        return HEADING in path.read_text()
    except FileNotFoundError:
        return False


def _own_lines(pod: Object, address: str) -> list[str]:
    """The entries that a kubelet writes itself, without DNS."""
    spec, name = pod["spec"], hostname(pod)
    lines = [f"{alias['ip']} {' '.join(alias['hostnames'])}\n" for alias in spec.get("hostAliases", [])]
    if spec.get("hostNetwork"):
        return lines
    full = (
        f"{name}.{spec['subdomain']}.{pod['metadata']['namespace']}.svc.cluster.local " if "subdomain" in spec else ""
    )
    return [f"{address} {full}{name}\n", *lines]


def _records(pod: Object, slices: list[Object]) -> list[str]:
    policy = pod["spec"]["dnsPolicy"]
    if policy != "ClusterFirstWithHostNet" and (policy != "ClusterFirst" or pod["spec"].get("hostNetwork")):
        return []
    lines = []
    for each in slices:
        service, namespace = each["metadata"]["labels"]["kubernetes.io/service-name"], each["metadata"]["namespace"]
        suffixes = [f".{namespace}.svc.cluster.local", f".{namespace}.svc", f".{namespace}"]
        suffixes += [""] if namespace == pod["metadata"]["namespace"] else []
        for endpoint in each.get("endpoints") or []:
            # The EndpointSlice controller calls every endpoint ready under publishNotReadyAddresses.
            if endpoint["conditions"].get("ready", True):
                names = [f"{endpoint['hostname']}.{service}", service] if "hostname" in endpoint else [service]
                lines += [f"{endpoint['addresses'][0]} {' '.join(name + s for s in suffixes)}\n" for name in names]
    return lines
