"""The Node objects: what they start as, and changing them for a test."""

import platform
from collections.abc import Mapping

from ..errors import wait_for
from ..layout import Layout
from .api import Api, Object, now, url
from .control_plane import KUBELET_PORT

RESOURCES = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"}
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}

Quantities = Mapping[str, object]


def conditions(ready: bool) -> list[Object]:
    rows = [
        ("MemoryPressure", False, "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
        ("DiskPressure", False, "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
        ("PIDPressure", False, "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
        ("Ready", True, "KubeletReady", "kubelet is posting ready status")
        if ready
        else ("Ready", False, "KubeletNotReady", "container runtime is down"),
    ]
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return [{"type": kind, "status": str(on), "reason": why, "message": text, **times} for kind, on, why, text in rows]


def describe(
    layout: Layout,
    name: str,
    labels: Mapping[str, str] | None = None,
    allocatable: Quantities | None = None,
    capacity: Quantities | None = None,
    provider: str | None = None,
    taints: list[Object] | None = None,
    ready: bool = True,
) -> Object:
    def resources(*layers: Quantities | None) -> dict[str, str]:
        return {key: str(value) for layer in (RESOURCES, *layers) for key, value in (layer or {}).items()}

    usual = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": ARCHITECTURE}
    return {
        "metadata": {"name": name, "labels": {**usual, **(labels or {})}},
        "spec": {"providerID": provider or "", "taints": [*(taints or []), *([] if ready else [NOT_READY])]},
        "status": {
            "allocatable": resources(allocatable),
            "capacity": resources(allocatable, capacity),
            "conditions": conditions(ready),
            "addresses": [
                {"type": "InternalIP", "address": layout.address(name)},
                {"type": "Hostname", "address": name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "nodeInfo": {
                "architecture": ARCHITECTURE,
                "operatingSystem": "linux",
                "kernelVersion": platform.release(),
                "kubeletVersion": "v1.34.3",
                "containerRuntimeVersion": "lab://1",
            },
        },
    }


def apply(api: Api, node: Object) -> None:
    """Replaces the Node with the one that is described."""
    path = url("nodes", None, node["metadata"]["name"])
    old = api.find(path)
    if old and old["spec"].get("providerID", "") not in ("", node["spec"]["providerID"]):
        api.delete(path)  # a provider can be set only once
        old = None
    if not old:
        api.create(url("nodes"), node)
    api.patch(f"{path}/status", [{"op": "add", "path": "/status", "value": node["status"]}], "json-patch")
    changes = [
        {"op": "add", "path": "/metadata/labels", "value": node["metadata"]["labels"]},
        {"op": "add", "path": "/metadata/annotations", "value": {}},
        {"op": "add", "path": "/spec", "value": node["spec"]},
    ]
    api.patch(path, changes, "json-patch")

    def keys(item: Object) -> set[str]:
        return {taint["key"] for taint in item["spec"].get("taints", [])} - {"node.kubernetes.io/unschedulable"}

    wait_for(lambda: keys(api.get(path)) == keys(node), lambda: f"{path} has the taints {keys(api.get(path))}", 30)
