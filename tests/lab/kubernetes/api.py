"""A small client of the API server, with all rights."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..errors import LabError

Object = dict[str, Any]

PORT = 6443
TIMEOUT_S = 20
WATCH_S = 300

GROUPS = {
    "api/v1": "pods services endpoints configmaps secrets serviceaccounts persistentvolumeclaims persistentvolumes"
    " resourcequotas limitranges replicationcontrollers events namespaces nodes",
    "apis/apps/v1": "deployments replicasets statefulsets daemonsets controllerrevisions",
    "apis/batch/v1": "jobs cronjobs",
    "apis/policy/v1": "poddisruptionbudgets",
    "apis/discovery.k8s.io/v1": "endpointslices",
    "apis/networking.k8s.io/v1": "networkpolicies",
    "apis/coordination.k8s.io/v1": "leases",
    "apis/rbac.authorization.k8s.io/v1": "roles rolebindings clusterroles clusterrolebindings",
    "apis/storage.k8s.io/v1": "storageclasses",
    "apis/scheduling.k8s.io/v1": "priorityclasses",
    "apis/node.k8s.io/v1": "runtimeclasses",
    "apis/apiextensions.k8s.io/v1": "customresourcedefinitions",
    "apis/kubeflow.org/v2beta1": "mpijobs",
    "apis/trainer.kubeflow.org/v1alpha1": "trainjobs trainingruntimes",
    "apis/jobset.x-k8s.io/v1alpha2": "jobsets",
}
GROUP_OF = {kind: group for group, kinds in GROUPS.items() for kind in kinds.split()}


class ApiError(LabError):
    """`status` is HTTP's, or 0 if there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def url(kind: str, namespace: str | None = None, *rest: str) -> str:
    return "/".join(["", GROUP_OF[kind], *(["namespaces", namespace] if namespace else []), kind, *rest])


def url_of(kind: str, item: Object, *rest: str) -> str:
    return url(kind, item["metadata"].get("namespace"), item["metadata"]["name"], *rest)


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def condition(item: Object, kind: str) -> Object | None:
    """The condition of that type, if it is true."""
    conditions = item.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind and each["status"] == "True"), None)


class Api:
    """Each thread has a connection of its own."""

    def __init__(self, folder: Path, make_socket: Callable[[], socket.socket] = socket.socket) -> None:
        self.address, token = (folder / "access").read_text().split()
        self._headers = {"Authorization": f"Bearer {token}"}
        self._tls = ssl.create_default_context(cafile=folder / "lab.crt")
        self._make_socket = make_socket
        self._local = threading.local()
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._lock = threading.Lock()

    def get(self, path: str) -> Object:
        return self.call("GET", path)

    def find(self, path: str) -> Object | None:
        return self.call("GET", path, ignore=(404,)) or None

    def items(self, path: str) -> list[Object]:
        return self.call("GET", path, ignore=(404,)).get("items") or []

    def create(self, path: str, item: Object) -> Object:
        """Returns an empty object if it exists already."""
        return self.call("POST", path, item, ignore=(409,))

    def patch(self, path: str, changes: object, style: str = "merge-patch") -> Object:
        return self.call("PATCH", path, changes, f"application/{style}+json", ignore=(404,))

    def delete(self, path: str, **options: object) -> None:
        self.call("DELETE", path, {"propagationPolicy": "Background", **options}, ignore=(404, 409))

    def event(self, about: Object, source: str, kind: str, reason: str, message: str, field: str = "") -> None:
        names = {key: about["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"name": f"{names['name']}.{time.time_ns():x}"},
            "involvedObject": {"apiVersion": about["apiVersion"], "kind": about["kind"], "fieldPath": field, **names},
            "source": {"component": source},
            "reportingComponent": source,
            "type": kind,
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now(),
            "lastTimestamp": now(),
        }
        with contextlib.suppress(ApiError):
            self.create(url("events", names["namespace"]), event)

    def call(
        self, method: str, path: str, body: object = None, form: str = "application/json", ignore: tuple[int, ...] = ()
    ) -> Object:
        """Returns an empty object if the status is in `ignore`. A body of bytes is sent as it is."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        while True:
            kept = self._local.__dict__.pop("connection", None)
            try:
                connection = kept or self._connect(TIMEOUT_S)
                connection.request(method, path, data, {**self._headers, "Content-Type": form})
                response = connection.getresponse()
                text = response.read()
                break
            except (OSError, http.client.HTTPException) as error:
                if not kept:
                    raise ApiError(0, f"the API server did not answer {method} {path}: {error}") from None
        if not response.will_close:
            self._local.connection = connection
        answer = json.loads(text) if text.startswith(b"{") else {"message": text.decode()}
        if response.status in ignore:
            return {}
        if response.status >= 300:
            raise ApiError(response.status, answer.get("message", response.reason))
        return answer

    def watch(self, path: str, version: str) -> Iterator[Object]:
        query = f"watch=1&resourceVersion={version}&timeoutSeconds={WATCH_S}"
        with contextlib.closing(self._connect(WATCH_S + TIMEOUT_S)) as connection:
            connection.request("GET", f"{path}{'&' if '?' in path else '?'}{query}", headers=self._headers)
            yield from map(json.loads, connection.getresponse())

    def hang_up(self) -> None:
        """After a network cut, TCP may wait a minute before it retransmits. A new connection works at once."""
        with self._lock:
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(each, socket.SHUT_RDWR)

    def _connect(self, timeout_s: float) -> http.client.HTTPConnection:
        with self._make_socket() as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(1)
            plain.connect((self.address, PORT))
            plain.settimeout(TIMEOUT_S)
            secure = self._tls.wrap_socket(plain, server_hostname=self.address)
        secure.settimeout(timeout_s)
        with self._lock:
            self._sockets.add(secure)
        connection = http.client.HTTPConnection(self.address, PORT)
        connection.sock = secure
        return connection


def follow(api: Api, path: str, changed: Callable[[list[Object]], object]) -> None:
    """From now on, a thread calls `changed` with all the objects at that path whenever one of them changes."""

    def once() -> None:
        listing = api.get(path)
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
        known = {item["metadata"]["uid"]: {**kind, **item} for item in listing["items"]}
        changed(list(known.values()))
        for change in api.watch(path, listing["metadata"]["resourceVersion"]):
            if change.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                return
            item = change["object"]
            known[item["metadata"]["uid"]] = item
            if change["type"] == "DELETED":
                del known[item["metadata"]["uid"]]
            changed(list(known.values()))

    def forever() -> None:
        while True:
            try:
                once()
            except (ApiError, OSError, http.client.HTTPException, json.JSONDecodeError):
                pass
            except Exception:
                traceback.print_exc()
            time.sleep(0.1)

    threading.Thread(target=forever, daemon=True).start()
