"""A collective that is slow between nodes names the node, in the lab and without the links check."""

import os
import signal
import threading

import pytest
from cluster import named, sweeps
from gpu_nodes import GpuNodes
from harness import wait_until

pytestmark = [pytest.mark.plain_only, pytest.mark.alone]

LAB = {"nodes": 5, "rails": 2, "leaves": 2, "rate_mbit": 50}
PLAN = {
    "expect": {"nics": 2, "nic_gbit": 0.05},
    "multi-node": {"collectives": ["all_reduce"], "min_bytes": "512K", "host_max_bytes": "512K", "iters": 2},
}


def run_on_host(cluster):
    return cluster("run --on ssh --only multi-node --json --hosts", cluster.hosts, cluster.plan(PLAN))


def counted(outcome):
    """The nodes and status of each sweep that is not part of a search."""
    return [(sweep["nodes"], sweep["status"]) for sweep in sweeps(outcome, "multi-node") if "locates" not in sweep]


@pytest.mark.thorough
def test_a_slow_nic_is_named_and_the_other_nodes_pass_without_it(cluster):
    cluster.lab.shape("node03", "rail1", 20)
    outcome = run_on_host(cluster)
    assert (outcome.code, outcome.found) == (1, [("bandwidth-low", "node03", "rail1")])
    others = [name for name in cluster.lab.names if name != "node03"]
    assert counted(outcome) == [(cluster.lab.names, "fail"), (others, "pass")]
    assert {sweep["status"] for sweep in outcome.json["benchmarks"] if "locates" in sweep} == {"skip"}
    assert "all_reduce on 5 nodes reached" in outcome.json["checks"][-1]["summary"]


@pytest.mark.thorough
def test_healthy_nodes_behind_a_slow_uplink_are_not_blamed_in_any_order_of_hosts(cluster):
    cluster.lab.shape_uplink(0, 1, 20)
    hosts = "node05,node01,node04,node02,node03"
    outcome = cluster("run --on ssh --only multi-node --json --hosts", hosts, cluster.plan(PLAN))
    assert (outcome.code, named(outcome)) == (1, [("bandwidth-low", "")])
    assert "the links between the switches" in outcome.evidence


def test_a_node_whose_gpus_are_slow_only_over_the_network_is_named(cluster):
    # The stand-in's rate is so low that the machine's load matters little.
    outcome = GpuNodes(cluster).run(
        "--only multi-node",
        "slownet:1@node03",
        nodes=4,
        env={"STANDIN_MBS": "20"},
        expect={"min_busbw_gbs": 0.003},
        multi_node={"scaling": True},
    )
    assert (outcome.code, named(outcome)) == (1, [("bandwidth-low", "node03")])
    assert counted(outcome)[-1] == (["node01", "node02", "node04"], "pass")
    pairs = [sweep for sweep in outcome.json["benchmarks"] if "locates" in sweep and sweep["node_count"] == 2]
    assert pairs and all(pair["settings"] == {"NCCL_ALGO": "Ring"} for pair in pairs)
    assert "| node03 and node04 | " in outcome.report


@pytest.mark.thorough
@pytest.mark.parametrize("collectives", [["all_reduce"], ["alltoall", "all_reduce"]])
def test_a_nic_that_is_slow_in_some_rounds_of_a_soak_fails_it(cluster, collectives):
    def records(kind):
        return [record[kind] for record in cluster.journal("out") if record["fact"] == "soak" and kind in record]

    plan = cluster.plan(PLAN, soak={"load": "100ms", "collectives": collectives})
    process = cluster.start(*"run --on ssh --hosts node[01-04] --only soak --soak 2m --json --out out".split(), plan)
    wait_until(lambda: records("window"))
    assert not records("fault")
    cluster.lab.shape("node02", "rail0", 15)
    wait_until(lambda: any(fault["node"] for fault in records("fault")))
    cluster.lab.shape("node02", "rail0", 50)
    windows = len(records("window"))
    wait_until(lambda: len(records("window")) > windows + 1)
    os.kill(process.pid, signal.SIGINT)
    outcome = cluster.finish(process)
    soak = outcome.json["soak"]
    (fault,) = (fault for fault in soak["faults"] if fault["node"])
    assert (outcome.code, fault["cause"], fault["node"], fault["status"]) == (1, "bandwidth-low", "node02", "fail")
    assert fault["count"] < soak["rounds"]


@pytest.mark.thorough
def test_a_nic_that_is_slow_for_two_seconds_in_every_four_keeps_a_soak_from_passing(cluster):
    done = threading.Event()

    def flap():
        while not done.wait(2):
            cluster.lab.shape("node02", "rail0", 5)
            done.wait(2)
            cluster.lab.shape("node02", "rail0", 50)

    flapping = threading.Thread(target=flap)
    flapping.start()
    try:
        plan = cluster.plan({"expect": PLAN["expect"]}, soak={"load": "200ms"})
        outcome = cluster("run --on ssh --hosts node[01-04] --only soak --soak 40s --json", plan)
    finally:
        done.set()
        flapping.join()
    assert outcome.code != 0 and outcome.json["soak"]["faults"]
    assert {node for _, node in named(outcome)} <= {"", "node02"}
