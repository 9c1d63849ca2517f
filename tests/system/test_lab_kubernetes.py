"""The lab's Kubernetes: its reset, and its stand-ins for the operators."""

import json

import pytest
from harness import wait_for_value, wait_until

from lab import LabError, kubernetes_available

pytestmark = [
    pytest.mark.plain_only,
    pytest.mark.skipif(not kubernetes_available(), reason="scripts/install-kubernetes has not installed Kubernetes"),
]

LAB = {"nodes": 2, "rails": 1, "kubernetes": True}


@pytest.fixture
def kube(lab):
    yield lab.kubernetes
    lab.reset()
    wait_for_value(lab.leftovers, [])


def container(script, name="main", **fields):
    return {"name": name, "image": "training:lab", "command": ["sh", "-c", script], **fields}


def manifest(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": {"app": "test"}}, **fields}


def pod(name, main, **spec):
    return manifest(
        "Pod",
        name,
        spec={"automountServiceAccountToken": False, "restartPolicy": "Never", "containers": [main], **spec},
    )


def create(kube, *items):
    kube.kubectl("create", "--validate=false", "-f-", input="".join(map(json.dumps, items)))


def await_condition(kube, condition, *names):
    kube.kubectl("wait", f"--for=condition={condition}", "--timeout=30s", *names)


def test_reset_undoes_what_a_test_did(lab, kube):
    kube.set_node("node01", labels={"a": "b"}, allocatable={"nvidia.com/gpu": 8}, provider="aws:///a", ready=False)
    assert kube.get("node", "node01")[0]["status"]["capacity"]["nvidia.com/gpu"] == "8"
    assert "Forbidden" in kube.kubectl("--context", kube.add_user("ann"), "get", "pods", check=False).stderr
    create(kube, manifest("Namespace", "other"), pod("one", container("sleep 60")))
    await_condition(kube, "Ready", "pod/one")
    kube.kubectl("label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted")
    with pytest.raises(LabError, match="violates PodSecurity"):
        create(kube, pod("two", container("true")))
    lab.cut("node02")
    lab.kill("node02")
    lab.reset()
    assert kube.get("pods") == kube.get("namespace", "other") == []
    assert [node["spec"] for node in kube.get("nodes")] == [{}, {}]
    create(kube, pod("two", container("sleep 60"), nodeName="node02"))
    await_condition(kube, "Ready", "pod/two")


def test_the_operators_pods_find_each_other(kube, shared):
    def template(script, name="main"):
        return {
            "spec": {
                "automountServiceAccountToken": False,
                "terminationGracePeriodSeconds": 1,
                "containers": [container(script, name)],
            }
        }

    def finds(peer, service):
        return f"until getent hosts {peer}.{service}; do sleep 0.1; done; ! getent hosts node01"

    kube.install_operators()
    replicas = {
        "Launcher": {"template": template(finds("mpi-worker-1", "mpi") + " && ! getent hosts mpi-worker-1")},
        "Worker": {"replicas": 2, "template": template("sleep 60")},
    }
    job = {
        "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
        "spec": {"template": template(finds("train-node-0-0", "train.default.svc") + " && sleep 1", "node")},
    }
    trainer = "trainer.kubeflow.org/v1alpha1"
    runtime = {"template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}}}
    train = {"runtimeRef": {"name": "runtime", "kind": "TrainingRuntime"}, "trainer": {"numNodes": 2}}
    mpi = {"launcherCreationPolicy": "WaitForWorkersReady", "mpiReplicaSpecs": replicas}
    create(
        kube,
        manifest("MPIJob", "mpi", "kubeflow.org/v2beta1", spec=mpi),
        manifest("TrainingRuntime", "runtime", trainer, spec=runtime),
        manifest("TrainJob", "train", trainer, spec=train),
    )
    await_condition(kube, "Succeeded", "mpijob/mpi")
    await_condition(kube, "Complete", "trainjob/train")
    kube.kubectl("delete", "mpijob/mpi", "trainjob/train")
    wait_until(lambda: not kube.get("pods"), seconds=15)
