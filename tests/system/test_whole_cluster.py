"""The quick suite on 8 nodes with shaped links through every launcher, and hello on 128. bench/cluster times them."""

import statistics

import pytest
from cluster import Cluster, named, sweeps

from lab import Lab

pytestmark = [pytest.mark.plain_only, pytest.mark.alone]

LAB = {"nodes": 8, "rails": 2, "rate_mbit": 100, "slurm": True}

# 1,448 bytes of each frame of 1,514.
PAYLOAD_GBS = 0.1 / 8 * 1448 / 1514
PLAN = {"expect": {"nodes": 8, "nics": 2, "nic_gbit": 0.1}}
ONE_COLLECTIVE = {"single_node": {"host_max_bytes": "128K"}, "multi_node": {"collectives": ["all_reduce"]}}


def bandwidths(outcome):
    return {sweep["collective"]: sweep["busbw_gbs"] for sweep in sweeps(outcome, "multi-node")}


def test_the_quick_suite_passes_and_measures_what_tcp_allows(cluster):
    outcome = cluster("run --on ssh --json --hosts", cluster.hosts, cluster.plan(PLAN))
    assert (outcome.code, named(outcome)) == (0, [])
    again = ("run --on ssh --only multi-node --json --hosts", cluster.hosts, cluster.plan(PLAN))
    runs = [bandwidths(outcome), bandwidths(cluster(*again)), bandwidths(cluster(*again))]
    # Every run counts. The median is not moved by one pause of the machine.
    assert {name: statistics.median(run[name] for run in runs) for name in runs[0]} == dict.fromkeys(
        ("all_reduce", "all_gather", "reduce_scatter", "alltoall"), pytest.approx(PAYLOAD_GBS, rel=0.05)
    )


@pytest.mark.parametrize(
    "launcher", ["srun", *(pytest.param(name, marks=pytest.mark.thorough) for name in ("sbatch", "mpirun"))]
)
def test_every_other_launcher_passes_too(cluster, launcher):
    plan = cluster.plan(PLAN, **ONE_COLLECTIVE)
    if launcher == "mpirun":
        outcome = cluster(
            "run --json",
            plan,
            prefix=["mpirun", "--allow-run-as-root", "-H", cluster.hosts],
            program=cluster.installed(),
        )
    elif launcher == "sbatch":
        assert cluster("run --nodes 8 --detach --out o", plan).code == 0
        outcome = cluster("collect o --wait --json")
    else:
        outcome = cluster("run --nodes 8 --json", plan)
    assert (outcome.code, named(outcome), len(outcome.json["coverage"]["nics"]["good"])) == (0, [], 16)


def test_one_slow_link_on_one_rail_is_named_by_the_collective_alone(cluster):
    cluster.lab.shape("node05", "rail1", 50)
    outcome = cluster(
        "run --on ssh --only multi-node --json --hosts", cluster.hosts, cluster.plan(PLAN, **ONE_COLLECTIVE)
    )
    assert (outcome.code, outcome.found) == (1, [("bandwidth-low", "node05", "rail1")])
    assert outcome.sweep["busbw_gbs"] < 0.6 * PAYLOAD_GBS


def test_hello_on_128_nodes_with_few_open_files(lab):
    with Lab(nodes=128, rails=1) as large:
        cluster = Cluster(large, "large")
        outcome = cluster("run --hosts node[001-128] --only hello --json", prefix=["prlimit", "--nofile=128:"])
        cluster.assert_clean()
    assert (outcome.code, outcome.json["checks"][0]["summary"]) == (0, "128 of 128 nodes answered")
