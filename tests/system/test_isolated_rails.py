"""The transports check on a fabric whose rails do not reach each other, on the stand-in."""

import pytest
from cluster import named, sweeps
from gpu_nodes import GpuNodes

LAB = {"nodes": 2, "rails": 2, "gpus": 2}
MINIMUMS = {"min_rdma_busbw_gbs": 1e-6, "min_sockets_busbw_gbs": 1e-6}

pytestmark = pytest.mark.plain_only


def run(cluster, fault, count=2):
    nodes = GpuNodes(cluster)
    nodes.add_rdma()
    expect = MINIMUMS if count > 1 else {}
    return nodes.run("--only transports", fault, nodes=count, expect=expect, hang_timeout="4s")


def test_isolated_rails_are_each_tested_alone_and_no_node_is_blamed(cluster):
    outcome = run(cluster, "railonly:0,railonly:1")
    assert (outcome.code, named(outcome)) == (0, [("rails-isolated", "")])
    rdma = [sweep for sweep in sweeps(outcome, "transports") if sweep["transport"] == "rdma"]
    assert [(sweep["ranks"], sweep["groups"], sweep["status"]) for sweep in rdma if sweep["complete"]] == [
        (2, 2, "pass")
    ]


def test_one_node_cannot_show_whether_rdma_works(cluster):
    outcome = run(cluster, "railonly:0,railonly:1", count=1)
    assert (outcome.code, named(outcome)) == (3, [("rails-isolated", "")])


def test_the_only_node_that_cannot_cross_rails_is_at_fault(cluster):
    outcome = run(cluster, "railonly:0@node02,railonly:1@node02")
    assert (outcome.code, named(outcome)) == (1, [("rank-hung", "node02")])


def test_rdma_that_works_on_no_rail_fails(cluster):
    outcome = run(cluster, "hangnet:0,hangnet:1")
    assert outcome.code == 1 and "rank-hung" in outcome.causes
