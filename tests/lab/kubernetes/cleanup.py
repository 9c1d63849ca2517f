"""Removes the objects that tests made, without waiting for the controllers that would do it."""

import contextlib

from ..errors import wait_for
from .api import GROUP_OF, Api, ApiError, Object, url, url_of

# Owners are deleted first, because they would create their objects again.
FIRST = "trainjobs jobsets mpijobs cronjobs deployments replicasets statefulsets daemonsets jobs pods".split()
HANDLED_ELSEWHERE = ("namespaces", "nodes", "leases", "events", "customresourcedefinitions")
KINDS = [*FIRST, *(kind for kind in GROUP_OF if kind not in (*FIRST, *HANDLED_ELSEWHERE))]
IN_EVERY_NAMESPACE = (("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt"))


class Cleaner:
    """Keeps the objects that existed when it was created."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._kept = {url_of(kind, item) for kind in ("namespaces", *KINDS) for item in api.items(url(kind))}
        self._namespaces = [item["metadata"]["name"] for item in api.items(url("namespaces"))]
        self._kept |= {url(kind, space, name) for space in self._namespaces for kind, name in IN_EVERY_NAMESPACE}

    def remove_test_objects(self) -> None:
        namespaces = self._leftovers("namespaces")
        for namespace in namespaces:
            self._api.delete(url_of("namespaces", namespace))
        wait_for(
            lambda: not self._delete_leftovers(), lambda: f"these keep coming back: {self._delete_leftovers()}", 30
        )
        self.clear_events()
        for namespace in namespaces:
            wait_for(lambda item=namespace: self._finalize(item), lambda: "a namespace won't go", 30)
        for name in self._namespaces:
            bare = [{"op": "add", "path": f"/metadata/{key}", "value": {}} for key in ("labels", "annotations")]
            self._api.patch(url("namespaces", None, name), bare, "json-patch")

    def clear_events(self) -> None:
        for namespace in {event["metadata"]["namespace"] for event in self._api.items(url("events"))}:
            self._api.delete(url("events", namespace))

    def _leftovers(self, kind: str) -> list[Object]:
        return [item for item in self._api.items(url(kind)) if url_of(kind, item) not in self._kept]

    def _delete_leftovers(self) -> list[str]:
        found = []
        for kind in KINDS:
            for item in self._leftovers(kind):
                found.append(path := url_of(kind, item))
                self._api.delete(path, gracePeriodSeconds=0)
                if item["metadata"].get("finalizers"):
                    self._api.patch(path, {"metadata": {"finalizers": None}})
        return found

    def _finalize(self, namespace: Object) -> bool:
        path = url_of("namespaces", namespace)
        if current := self._api.find(path):
            with contextlib.suppress(ApiError):
                self._api.call("PUT", f"{path}/finalize", {**current, "spec": {"finalizers": []}})
            self._api.delete(path)
        return not current
