"""The stand-in for the kubelet on each node. SIGUSR1 makes it reconnect and read all objects again."""

import asyncio
import contextlib
import datetime
import shutil
import signal
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from .. import kernel
from . import dns, nodes, streams
from .api import Api, ApiError, Object, follow, url
from .container import Container
from .control_plane import KUBELET_PORT, LOST_AFTER_S
from .host import Host
from .pod import Pod

HEARTBEAT_S = 4


class Kubelet:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._pods: dict[str, Pod] = {}  # by uid
        self._pod_tasks: set[asyncio.Task] = set()
        self._slices: list[Object] = []
        self._beat_now = asyncio.Event()

    async def run(self) -> None:
        host, loop = self._host, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGUSR1, self._reconnect)

        def watch(path: str, handler: Callable[[list[Object]], None]) -> None:
            follow(host.api, path, lambda items: loop.call_soon_threadsafe(handler, items))

        watch(f"{url('pods')}?fieldSelector=spec.nodeName={host.name}", self._take_pods)
        watch(url("endpointslices") + dns.SLICES, self._take_slices)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(host.folder / "lab.crt", host.folder / "lab.key")
        server = web.AppRunner(streams.application(self._find), access_log=None, max_line_size=1 << 20)
        await server.setup()
        await web.TCPSite(server, "0.0.0.0", KUBELET_PORT, ssl_context=tls).start()
        while True:
            self._beat_now.clear()
            with contextlib.suppress(ApiError):
                await asyncio.to_thread(self._beat)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._beat_now.wait(), HEARTBEAT_S)

    def _reconnect(self) -> None:
        self._host.api.hang_up()
        self._beat_now.set()

    def _beat(self) -> None:
        api, name = self._host.api, self._host.name
        time = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": name, "leaseDurationSeconds": LOST_AFTER_S, "renewTime": time}
        if not api.patch(url("leases", "kube-node-lease", name), {"spec": spec}):
            api.create(url("leases", "kube-node-lease"), {"metadata": {"name": name}, "spec": spec})
        if any(each["status"] == "Unknown" for each in api.get(url("nodes", None, name))["status"]["conditions"]):
            api.patch(url("nodes", None, name, "status"), {"status": {"conditions": nodes.conditions(ready=True)}})

    def _take_pods(self, items: list[Object]) -> None:
        current = {item["metadata"]["uid"]: item for item in items}
        for uid in self._pods.keys() - current.keys():
            self._pods.pop(uid).forget()
        for uid, item in current.items():
            if uid not in self._pods:
                self._pods[uid] = Pod(self._host, item)
                self._write_hosts(self._pods[uid])
                pod_task = asyncio.create_task(self._pods[uid].run(), name=uid)
                self._pod_tasks.add(pod_task)
                pod_task.add_done_callback(self._pod_tasks.discard)
            self._pods[uid].update(item)
        # Pods of an earlier kubelet that were removed while the node was dead.
        for folder in self._host.pods.glob("*"):
            if folder.name not in (pod_task.get_name() for pod_task in self._pod_tasks):
                shutil.rmtree(folder, ignore_errors=True)

    def _take_slices(self, slices: list[Object]) -> None:
        self._slices = slices
        for pod in self._pods.values():
            self._write_hosts(pod)

    def _write_hosts(self, pod: Pod) -> None:
        slices = [] if (self._host.folder / dns.BROKEN).exists() else self._slices
        dns.write_hosts(pod.folder / "hosts", pod.item, self._host.address, slices)

    def _find(self, namespace: str, name: str, container: str) -> Container | None:
        for pod in self._pods.values():
            if (pod.item["metadata"]["namespace"], pod.item["metadata"]["name"]) == (namespace, name):
                return pod.containers.get(container)
        return None


def main(folder: Path, name: str, address: str) -> None:
    kernel.unshare(kernel.NEWNS)
    kernel.make_mounts_private()
    asyncio.run(Kubelet(Host(name, address, folder, Api(folder))).run())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
