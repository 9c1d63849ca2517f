"""Runs under real kubelets, containerd, CNI and CoreDNS, in an image that has no more than the manual asks for."""

import json
import re
import select

import pytest
from cluster import ENDLESS, named, sweeps
from harness import wait_for_value
from kube import lead_log, ours, pod_on

from guests import kubernetes
from lab.errors import wait_for
from lab.kubernetes.kubectl import Kubectl

pytestmark = pytest.mark.skipif(bool(kubernetes.missing()), reason=str(kubernetes.missing()))

RATE_MBIT = 4
GUESTS = kubernetes.layout(nodes=3, rate_mbit=RATE_MBIT)

# The quick suite, with sizes and waits that suit emulated CPUs and slow links.
QUICK = {
    "node_timeout": "2m",
    "hang_timeout": "4m",
    "single-node": {"host_max_bytes": "128K", "iters": 2},
    "expect": {"nic_gbit": RATE_MBIT / 1000},
}
SHORT = {
    **QUICK,
    "checks": ["hello", "doctor", "multi-node"],
    "multi-node": {"collectives": ["all_reduce"], "host_max_bytes": "128K", "iters": 2},
    "expect": {"min_busbw_gbs": 1e-6},
}
ENDLESS_PLAN = {**SHORT, "multi-node": {**SHORT["multi-node"], **ENDLESS}}
# Soft-RoCE works only in the host's network.
HOST_NETWORK = {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
# The platform tcp runs as a user on the pods' network. The platform roce is detected, and runs as the image's root.
NETWORKS = {"tcp": ("--platform tcp", {}), "rdma": ("", HOST_NETWORK)}
USERS = {"tcp": "65532", "rdma": "0"}
both_networks = pytest.mark.parametrize("network", NETWORKS)


@pytest.fixture
def kube(cluster, guests):
    kubectl = Kubectl(guests.run)
    yield kubectl
    try:
        wait_for_value(lambda: ours(kubectl), [], seconds=180)
    finally:
        cluster("clean trial")


def call(cluster, command, network, flags, base=SHORT, spec=None):
    platform, usual = NETWORKS[network]
    plan = cluster.write(
        "plan.yaml", json.dumps({**base, "kubernetes": {"patch": {"spec": {**usual, **(spec or {})}}}})
    )
    words = f"{command} --on kubernetes --image training:guest --name trial {platform} {flags}".split()
    return cluster.start(*words, "--plan", plan)


def finish(cluster, process):
    """Under emulation a run outlasts the harness's wait, which begins here once the run has printed its result."""
    select.select([process.stdout], [], [], 1200)
    return cluster.finish(process)


def run(cluster, network, flags, base=SHORT, spec=None):
    return finish(cluster, call(cluster, "run", network, f"--json {flags}", base, spec))


def run_rendered(cluster, kube, network, flags, base, spec=None):
    """Returns the lead's log and the Job's condition."""
    manifests = finish(cluster, call(cluster, "render", network, f"--init-image shakedown:guest {flags}", base, spec))
    kube.kubectl("apply", "--filename=-", input=manifests.out)
    log = lead_log(kube, "trial-0", seconds=600, pause_s=3)

    def ends():
        conditions = kube.get("job", "trial")[0]["status"].get("conditions", [])
        return {each["type"] for each in conditions} & {"Complete", "Failed"}

    wait_for(ends, lambda: "the Job has not ended", 180, pause_s=2)
    (end,) = ends()
    cluster("clean trial")
    return log, end


@pytest.mark.parametrize(("network", "nic"), [("tcp", "eth0"), ("rdma", "rxe0")])
def test_the_quick_suite_passes(cluster, kube, network, nic):
    outcome = run(cluster, network, "--nodes all", QUICK)
    assert (outcome.json["verdict"], named(outcome)) == ("pass", []), outcome.evidence
    ports = outcome.json["fabric"]["ports"]
    assert [(port["node"], port["nic"]) for port in ports] == [(name, nic) for name in GUESTS.names]
    assert [sweep["nodes"] for sweep in sweeps(outcome, "multi-node")] == [GUESTS.names] * 4


def test_the_quick_suite_names_a_slow_nic_and_cordons_its_node(cluster, kube, guests):
    guests.network.shape("node02", "rail0", RATE_MBIT / 4)
    outcome = run(cluster, "rdma", "--nodes all --drain", QUICK)
    cordoned = [node["metadata"]["name"] for node in kube.get("nodes") if node["spec"].get("unschedulable")]
    kube.kubectl("uncordon", *GUESTS.names)
    assert (outcome.code, named(outcome), cordoned) == (1, [("link-slow", "node02")], ["node02"]), outcome.evidence
    assert outcome.blamed == [("link-slow", "rxe0")]


def test_a_rendered_job_names_a_slow_nic_on_the_pods_network(cluster, kube, guests):
    guests.network.shape("node03", "rail0", RATE_MBIT / 4)
    log, end = run_rendered(cluster, kube, "tcp", "--nodes 3", {**QUICK, "checks": ["hello", "links"]})
    assert re.findall(r"FAIL +(\S+-\S+) +(\w+ \w+)", log) == [("link-slow", "node03 eth0")] and end == "Failed", log


def test_a_rendered_job_passes_over_rdma_and_its_sidecar_does_not_keep_it_running(cluster, kube):
    sidecar = {
        "name": "daemon",
        "image": "training:guest",
        "restartPolicy": "Always",
        "command": ["sh", "-c", "trap exit TERM; : >/up; sleep infinity & wait"],
        "startupProbe": {"exec": {"command": ["test", "-e", "/up"]}, "timeoutSeconds": 60, "failureThreshold": 30},
    }
    log, end = run_rendered(cluster, kube, "rdma", "--nodes 2", SHORT, {"initContainers": [sidecar]})
    assert "\nPASS in " in log and end == "Complete", log


@both_networks
def test_a_detached_run_is_collected(cluster, kube, network):
    assert run(cluster, network, "--hosts node01,node02 --detach --out out").json["state"] == "running"
    assert kube.kubectl("exec", pod_on(kube, "node01"), "--", "id", "-u").stdout.strip() == USERS[network]
    outcome = finish(cluster, cluster.start("collect", "out", "--wait", "--json"))
    assert (outcome.json["verdict"], len(sweeps(outcome, "multi-node"))) == ("pass", 1), outcome.evidence


def test_a_live_detached_run_is_left_alone_until_it_is_cancelled(cluster, kube):
    assert run(cluster, "tcp", "--nodes 2 --detach --out out", ENDLESS_PLAN).code == 0
    outcome = cluster("collect out")
    assert outcome.code == 3 and "the run has not ended" in outcome.err, outcome.err
    assert [pod["status"]["phase"] for pod in kube.get("pods")] == ["Running"] * 2
    assert finish(cluster, cluster.start("cancel", "out", "--json")).causes == ["interrupted"]


def test_a_non_root_user_needs_a_runtime_with_no_limit_on_locked_memory(cluster, kube, guests):
    """The capability IPC_LOCK takes effect only for root."""

    def limit_runtimes(size):
        for name in "node01", "node02":
            guests.check(name, "sh", "-c", f"prlimit --pid $(cat /run/containerd.pid) --memlock={size}")

    user = {"securityContext": {"runAsUser": 1000}}
    outcome = run(cluster, "rdma", "--hosts node01 --only doctor", spec=user)
    assert named(outcome) == [("memlock-low", "node01")], outcome.evidence
    limit_runtimes("unlimited")
    try:
        outcome = run(cluster, "rdma", "--hosts node01,node02", spec=user)
    finally:
        limit_runtimes(8 << 20)
    assert (outcome.json["verdict"], len(sweeps(outcome, "multi-node"))) == ("pass", 1), outcome.evidence


def test_a_pod_that_was_given_no_rdma_device_does_not_pass(cluster, kube):
    outcome = run(cluster, "rdma", "--hosts node01,node02 --only doctor --devices rdma/roce=0")
    assert (outcome.code, set(outcome.causes)) == (1, {"rdma-devices-missing"}), outcome.evidence


def test_an_evicted_pod_is_no_fault_of_its_node(cluster, kube):
    process = call(cluster, "run", "tcp", "--json --hosts node01,node02 --out out", ENDLESS_PLAN)
    wait_for(lambda: any(fact.get("opened") for fact in cluster.journal("out")), lambda: "no sweep has begun", 600)
    pod = pod_on(kube, "node02")
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    kube.kubectl("create", f"--raw=/api/v1/namespaces/default/pods/{pod}/eviction", "--filename=-", input=eviction)
    outcome = finish(cluster, process)
    assert (outcome.code, outcome.causes) == (3, ["preempted"]) and "node02: its agent got SIGTERM" in outcome.evidence


NO_FOLDER = {
    "volumes": [{"name": "none", "hostPath": {"path": "/none", "type": "Directory"}}],
    "containers": [{"name": "node", "volumeMounts": [{"name": "none", "mountPath": "/none"}]}],
}


@pytest.mark.parametrize(
    ("flags", "spec", "cause", "words"),
    [
        ("--image localhost:1/none:1", {}, "image-pull-failed", "connection refused"),
        ("", NO_FOLDER, "volume-unbound", "hostPath type check failed"),
        ("--init-image training:guest", {}, "launch-failed", "executable file not found"),
    ],
    ids=["image", "volume", "program"],
)
def test_a_pod_that_does_not_start_is_reported_in_the_kubelets_words(cluster, kube, flags, spec, cause, words):
    outcome = run(cluster, "tcp", f"--nodes 1 --only hello {flags}", spec=spec)
    assert (outcome.code, named(outcome)) == (3, [(cause, "")]) and words in outcome.evidence, outcome.evidence
