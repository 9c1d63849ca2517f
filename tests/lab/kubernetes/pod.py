"""One pod on its node: the order in which its containers start and stop, and its status."""

import asyncio
import math
import shutil
import time
import traceback

from . import volumes
from .api import ApiError, Object, condition, now, url_of
from .container import RETRY_S, Container
from .environment import ConfigError
from .host import Host

ENDED = ("Succeeded", "Failed")
EVICTED = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 51200Ki. "
SHARED_MEMORY = {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}}


class Pod:
    def __init__(self, host: Host, item: Object) -> None:
        self.host = host
        self.item = item
        self.spec = item["spec"]
        self.folder = host.pods / item["metadata"]["uid"]
        self.folder.mkdir(parents=True, exist_ok=True)
        self.volumes: dict[str, volumes.Source] = {}
        self.waiting_reason = "PodInitializing" if self.spec.get("initContainers") else "ContainerCreating"
        self._inits = [Container(self, spec, init=True) for spec in self.spec.get("initContainers", [])]
        self._mains = [Container(self, spec, init=False) for spec in self.spec["containers"]]
        self.containers = {container.name: container for container in (*self._inits, *self._mains)}

        self._start_time = item["status"].get("startTime") or now()
        self._conditions: dict[str, Object] = {}
        self._reported: Object = {}
        self._sandbox = self._initialized = self._stopped = False
        self._failure: Object = {}  # the reason and message, if the kubelet itself ended the pod
        self._kill_at = math.inf
        self._tasks: list[asyncio.Task] = []
        self._stopping, self._dirty, self._gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        for status in (*item["status"].get("initContainerStatuses", []), *item["status"].get("containerStatuses", [])):
            self.containers[status["name"]].recover(status)

    def update(self, item: Object) -> None:
        self.item = item
        if not condition(item, "Ready") and self._conditions.get("Ready", {}).get("status") == "True":
            self._reported = {}  # the node controller marks a lost node's pods as not ready
            self.changed()
        if "deletionTimestamp" in item["metadata"]:
            self._stop_within(item["metadata"].get("deletionGracePeriodSeconds", 0))
            self.changed()
        elif (self.folder / "evict").exists():
            self._fail("Evicted", EVICTED, 0)

    def forget(self) -> None:
        """Called when the Pod object has been deleted."""
        self._gone.set()
        self._stop_within(0)

    def has_grace(self) -> bool:
        return time.monotonic() < self._kill_at

    def changed(self) -> None:
        self._dirty.set()

    def event(self, kind: str, reason: str, message: str, field: str = "") -> None:
        if not self._gone.is_set():
            arguments = (self.item, "kubelet", kind, reason, message, field)
            asyncio.get_running_loop().run_in_executor(None, self.host.api.event, *arguments)

    async def run(self) -> None:
        """Runs until the Pod object, its processes and its files are all gone."""
        ended_before = self.item["status"]["phase"] in ENDED
        reporter = asyncio.create_task(self._report(quiet=ended_before))
        self.changed()
        if not ended_before and not self._stopping.is_set():
            self._tasks += [asyncio.create_task(self._run())]
            await self._stopping.wait()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*(each.stop() for each in self.containers.values()))
        self._stopped = True
        self.changed()
        await self._gone.wait()
        reporter.cancel()
        volumes.remove(self.folder / "volumes")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _stop_within(self, seconds: float) -> None:
        self._kill_at = min(self._kill_at, time.monotonic() + seconds)
        self._stopping.set()

    def _fail(self, reason: str, message: str, grace_s: float) -> None:
        if not self._failure and not self._stopped:
            self._failure = {"reason": reason, "message": message}
            self.event("Warning", reason, message)
            self._stop_within(grace_s)

    async def _run(self) -> None:
        try:
            await self._mount()
            if await self._initialize():
                await asyncio.gather(*(container.supervise() for container in self._mains))
            self._stop_within(self.spec["terminationGracePeriodSeconds"])
        except Exception as error:
            traceback.print_exc()
            self._fail("LabError", f"the lab's kubelet failed: {error!r}", 0)

    async def _mount(self) -> None:
        folder = self.folder / "volumes"
        self.shared_memory = volumes.prepare(self.host, self.item, SHARED_MEMORY, folder / ".shm")
        for volume in self.spec.get("volumes", []):
            name, told = volume["name"], ""
            while name not in self.volumes:
                work = asyncio.create_task(
                    asyncio.to_thread(volumes.prepare, self.host, self.item, volume, folder / name)
                )
                try:
                    self.volumes[name] = await asyncio.shield(work)
                except asyncio.CancelledError:
                    # The thread can't be stopped, and may make the folder again after its removal.
                    work.add_done_callback(lambda _: self._gone.is_set() and shutil.rmtree(self.folder, True))
                    raise
                except (ConfigError, ApiError, OSError) as error:
                    if told != (told := str(error)):
                        self.event("Warning", "FailedMount", f'MountVolume.SetUp failed for volume "{name}" : {error}')
                    await asyncio.sleep(RETRY_S)
        self._sandbox = True
        self.changed()

    async def _initialize(self) -> bool:
        for container in self._inits:
            await container.supervise()
            if container.exit_code:
                return False
        self._initialized = True
        self.changed()
        return True

    async def _report(self, quiet: bool) -> None:
        api, path, uid = self.host.api, url_of("pods", self.item), self.item["metadata"]["uid"]
        while True:
            await self._dirty.wait()
            self._dirty.clear()
            stopped, status = self._stopped, self._status()
            try:
                if status != self._reported and not quiet:
                    changes = {"metadata": {"uid": uid}, "status": status}
                    await asyncio.to_thread(api.patch, f"{path}/status", changes, "strategic-merge-patch")
                    self._reported = status
                if stopped and self.item["metadata"].get("deletionGracePeriodSeconds"):
                    await asyncio.to_thread(api.delete, path, gracePeriodSeconds=0, preconditions={"uid": uid})
            except ApiError as error:
                print(f"{path}: {error}", flush=True)
                await asyncio.sleep(RETRY_S)
                self.changed()

    def _phase(self) -> str:
        if self._stopped:
            return "Failed" if self._failure or any(main.exit_code != 0 for main in self._mains) else "Succeeded"
        return "Pending" if any("waiting" in main.state and not main.last_state for main in self._mains) else "Running"

    def _status(self) -> Object:
        phase, address = self._phase(), self.host.address
        unready = [each.name for each in self._mains if not each.ready]
        not_ready = ("ContainersNotReady", f"containers with unready status: [{' '.join(unready)}]")
        if phase in ENDED:
            not_ready = ("PodCompleted" if phase == "Succeeded" else "PodFailed", None)
        incomplete = " ".join(each.name for each in self._inits if each.exit_code != 0)
        self._condition("PodReadyToStartContainers", self._sandbox and not self._stopped)
        self._condition(
            "Initialized",
            self._initialized or not self._inits,
            ("ContainersNotInitialized", f"containers with incomplete status: [{incomplete}]"),
        )
        for kind in ("Ready", "ContainersReady"):
            self._condition(kind, not unready, not_ready)
        self._condition("PodScheduled", True)
        if self._failure.get("reason") == "Evicted":
            self._condition("DisruptionTarget", True)
            self._conditions["DisruptionTarget"] |= {"reason": "TerminationByKubelet", "message": EVICTED}
        networked = self._sandbox or self.spec.get("hostNetwork")
        return {
            "phase": phase,
            **(self._failure if self._stopped else {}),
            "startTime": self._start_time,
            "hostIP": address,
            "hostIPs": [{"ip": address}],
            **({"podIP": address, "podIPs": [{"ip": address}]} if networked else {}),
            "conditions": list(self._conditions.values()),
            "initContainerStatuses": [container.status() for container in self._inits],
            "containerStatuses": [container.status() for container in self._mains],
        }

    def _condition(self, kind: str, holds: bool, why_not: tuple[str | None, str | None] = (None, None)) -> None:
        old = self._conditions.get(kind, {})
        since = old["lastTransitionTime"] if old.get("status") == str(holds) else now()
        reason, message = (None, None) if holds else why_not
        fields = {"status": str(holds), "reason": reason, "message": message, "lastTransitionTime": since}
        self._conditions[kind] = {"type": kind, **fields}
