"""Real verbs devices: data through them, and each thing that keeps a process from using one. No test judges a rate."""

import pytest
from cluster import sweeps
from harness import BINARY, BUILD, COLLECTIVES, Outcome

from guests import Layout
from guests.rdma import SSHD, UNLIMITED_MEMLOCK, assert_found, run

GUESTS = Layout(nodes=2, rails=1, folders=[BUILD], setup=[UNLIMITED_MEMLOCK])
ANY_RATE = {"min_busbw_gbs": 1e-6}
UVERBS = "/dev/infiniband/uverbs0"
CGROUP = "/run/devices"

# A script that injects the fault, one that repairs it, and the finding's cause, device and expected words.
FAULTS = {
    "mode": (f"chmod 600 {UVERBS}", f"chmod 666 {UVERBS}", "rdma-device-denied", "rxe0", "mode"),
    "cgroup": (
        f"mkdir -p {CGROUP}; mount -t cgroup -o devices devices {CGROUP}; mkdir {CGROUP}/job;"
        f"echo 'c 231:* rw' >{CGROUP}/job/devices.deny; echo {SSHD} >{CGROUP}/job/cgroup.procs",
        f"echo {SSHD} >{CGROUP}/cgroup.procs",
        *("rdma-device-denied", "rxe0", "cgroup"),
    ),
    "file": (f"mv {UVERBS} /dev", f"mv /dev/uverbs0 {UVERBS}", "rdma-devices-missing", "rxe0", "/dev/infiniband"),
    "driver": (
        "mv /etc/libibverbs.d/rxe.driver /etc",
        "mv /etc/rxe.driver /etc/libibverbs.d",
        *("rdma-driver-missing", "rxe0", "libibverbs"),
    ),
    "rdma_cm": (
        "mv /dev/infiniband/rdma_cm /dev",
        "mv /dev/rdma_cm /dev/infiniband",
        *("rdma-cm-missing", None, "rdma_cm"),
    ),
    "memlock": (
        f"prlimit --pid {SSHD} --memlock=8388608:",
        f"prlimit --pid {SSHD} --memlock=unlimited:",
        *("memlock-low", None, "memlock limit is only 8M"),
    ),
}


@pytest.mark.short
def test_a_collective_runs_over_verbs_and_a_denied_device_is_named(cluster, guests):
    # The first size goes in messages, and the second in RDMA writes.
    sizes = {"collectives": ["all_reduce"], "min_bytes": "16K", "host_max_bytes": "64K", "iters": 1}
    outcome = run(cluster, "--only", "hello,doctor,multi-node", multi_node=sizes, expect=ANY_RATE)
    assert_found(outcome)
    (sweep,) = sweeps(outcome, "multi-node")
    assert sweep["library"].endswith("verbs;ofi_rxm")
    assert {row["out_of_place"]["wrong"] for row in sweep["rows"]} == {0}
    assert int(guests.check("node02", "cat", "/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts")) > 10

    guests.network.change("node02", *FAULTS["mode"][:2])
    assert_found(run(cluster, "--only", "doctor"), ("rdma-device-denied", "node02", "rxe0"))


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_every_collective_is_right_in_messages_and_in_writes(guests, collective):
    ranks = 4 if collective == "hypercube" else 3
    flags = f"-b 1001 -e 5M -f 65 -n 1 -w 0 --ranks {ranks} --backend host --json".split()
    done = guests.run("node01", "env", "FI_PROVIDER=verbs,ofi_rxm", BINARY, "bench", collective, *flags)
    assert done.returncode == 0, done.stderr
    sweep = Outcome(done.returncode, done.stdout, done.stderr).sweep
    assert sweep["library"].endswith("verbs;ofi_rxm")
    assert [row["out_of_place"]["wrong"] for row in sweep["rows"]] == [0, 0, 0]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_quick_suite_names_each_fault(cluster, guests, fault):
    script, repair, cause, device, words = FAULTS[fault]
    guests.network.change("node02", script, repair)
    outcome = run(cluster, single_node={"host_max_bytes": "8K"}, expect=ANY_RATE)
    assert [(f["cause"], f["node"], f["device"]) for f in outcome.json["findings"] if f["status"] == "fail"] == [
        (cause, "node02", device)
    ], outcome.evidence
    assert words in outcome.evidence
    assert "libfabric-missing" not in outcome.causes


@pytest.mark.parametrize("check", ["links", "multi-node"])
@pytest.mark.parametrize("fault", ["mode", "rdma_cm", "memlock"])
def test_a_fault_is_named_without_doctor_too(cluster, guests, fault, check):
    script, repair, cause, _, _ = FAULTS[fault]
    guests.network.change("node02", script, repair)
    outcome = run(cluster, "--only", check, expect=ANY_RATE)
    assert [(f["cause"], f["node"]) for f in outcome.json["findings"] if f["node"]] == [(cause, "node02")]


def test_a_gid_index_must_be_that_of_the_routable_address(cluster):
    outcome = run(cluster, "--only", "doctor", env={"NCCL_IB_GID_INDEX": "0"})
    assert set(outcome.causes) == {"gid-index-wrong"}
    assert "is link-local, so it cannot cross a router. The port's routable RoCE v2 GID is 1" in outcome.evidence
    assert set(run(cluster, "--only", "doctor", env={"NCCL_IB_GID_INDEX": "7"}).causes) == {"gid-index-wrong"}
    assert_found(run(cluster, "--only", "doctor", env={"NCCL_IB_GID_INDEX": "1"}))


def test_the_second_port_of_a_device_is_found_by_its_address(cluster, guests):
    """Soft-RoCE has one port, so a copy of sysfs shows it as the second."""
    device = "/run/root/sys/class/infiniband/rxe0"
    script = f"""
        mkdir -p {device}/ports/1; cd /run/root
        ln -s /proc /dev /etc .; ln -s /sys/class/net /sys/class/infiniband_verbs sys/class
        ln -s /sys/class/infiniband/rxe0/ports/1 {device}/ports/2
        echo '1: DOWN' >{device}/ports/1/state; echo '3: Disabled' >{device}/ports/1/phys_state
        echo Ethernet >{device}/ports/1/link_layer"""
    for name in guests.names:
        guests.network.change(name, script, "rm -r /run/root")
    sizes = {"collectives": ["all_reduce"], "host_max_bytes": "32K", "iters": 1}
    plan = {"env": {"SHAKEDOWN_ROOT": "/run/root"}, "multi_node": sizes, "expect": ANY_RATE}
    outcome = run(cluster, "--only", "multi-node", "--nics", "rxe0:2", **plan)
    assert_found(outcome)
    assert sweeps(outcome, "multi-node")[0]["library"].endswith("verbs;ofi_rxm")
