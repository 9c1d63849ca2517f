"""Running the built binary against the lab's Kubernetes, and reading what it renders."""

import json

import pytest
import yaml
from cluster import BRISK
from harness import BINARY, SHARED

from lab import kubernetes_available
from lab.errors import wait_for

HAS_KUBERNETES = pytest.mark.skipif(
    not kubernetes_available(), reason="scripts/install-kubernetes has not installed Kubernetes"
)
NEEDS_KUBERNETES = [pytest.mark.plain_only, HAS_KUBERNETES]
NEEDS_CRDS = pytest.mark.skipif(not (SHARED / "corpus/crds").is_dir(), reason="needs ../shared, for the CRDs")

WORKLOADS = ["job", "mpijob", "trainjob", "statefulset"]
EVERYTHING = "pods,jobs,statefulsets,services,configmaps,secrets,persistentvolumeclaims"
TCP = "--on kubernetes --platform tcp --image training:lab"


def objects(outcome):
    """What `render` printed, by kind."""
    assert outcome.code == 0, outcome.err
    return {item["kind"]: item for item in yaml.safe_load_all(outcome.out)}


def template(outcome):
    return objects(outcome)["Job"]["spec"]["template"]


def container(pod):
    return pod["spec"]["containers"][0]


def variables(pod):
    return {variable["name"]: variable.get("value") for variable in container(pod)["env"]}


def ours(kube):
    """The objects that belong to any run, in any namespace."""
    found = kube.get(EVERYTHING, "--all-namespaces", "--selector=shakedown/run")
    return sorted(f"{item['kind']}/{item['metadata']['name']}" for item in found)


def create(kube, kind, name, version="v1", metadata=None, **fields):
    item = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}
    kube.kubectl("create", "--filename=-", input=json.dumps(item))


def pod_on(kube, node):
    return kube.get("pods", f"--field-selector=spec.nodeName={node}", "--selector=shakedown/role=node")[0]["metadata"][
        "name"
    ]


def render(cluster, flags, base=BRISK, **keys):
    """The manifests of a run named `trial`, whose init container's image has the binary."""
    cluster.lab.kubernetes.add_image("shakedown:lab", {"/usr/local/bin/shakedown": BINARY})
    plan = cluster.write("rendered.yaml", json.dumps({**base, **keys}))
    outcome = cluster(f"render {TCP} --name trial --init-image shakedown:lab --plan {plan} {flags}")
    assert outcome.code == 0, outcome.err
    return outcome.out


def lead_log(kube, prefix, seconds=90, pause_s=0.1):
    """The log of the pod whose name starts with `prefix`, once the pod or its run has ended."""
    log = []

    def ended():
        pods = [pod for pod in kube.get("pods") if pod["metadata"]["name"].startswith(prefix)]
        log[:] = [kube.kubectl("logs", pod["metadata"]["name"], "--container=node", check=False).stdout for pod in pods]
        return pods and (pods[0]["status"]["phase"] in ("Succeeded", "Failed") or "ended with status" in log[0])

    wait_for(ended, lambda: f"{prefix} has not ended: {log}", seconds, pause_s)
    return log[0]
