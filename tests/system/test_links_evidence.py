"""The links check on lab links whose rate changes during the run, or which share a slow uplink.

These show that real readings lead the planner to the fault. The variants, which differ only in how the readings are
judged, run on the simulator in tests/unit/test_links_evidence.c.
"""

import pytest
from cluster import BRISK
from harness import wait_until

pytestmark = [pytest.mark.alone, pytest.mark.plain_only]

RATE_MBIT = 50
LAB = {"nodes": 12, "rails": 1, "leaves": 3, "rate_mbit": RATE_MBIT}
PLAN = {**BRISK, "skip": [], "links": {"duration": "300ms"}, "expect": {"nic_gbit": RATE_MBIT / 1e3}}
SIX = [1, 2, 3, 4, 5, 6]
SHUFFLED = [7, 2, 11, 4, 9, 5, 1, 12, 8, 3, 10, 6]


def start(cluster, numbers, **keys):
    hosts = ",".join(f"node{number:02}" for number in numbers)
    command = f"run --on ssh --hosts {hosts} --only links --json --out out"
    return cluster.start(*command.split(), cluster.plan(PLAN, **keys))


def wait_for_round(cluster, number):
    wait_until(lambda: any(r["fact"] == "link" and r["round"] >= number for r in cluster.journal("out")), seconds=60)


def test_a_nic_that_is_slow_in_the_first_two_rounds_is_intermittent(cluster, lab):
    lab.shape("node03", "rail0", 5)
    process = start(cluster, SIX)
    wait_for_round(cluster, 2)
    lab.shape("node03", "rail0", RATE_MBIT)
    outcome = cluster.finish(process)
    assert (outcome.code, outcome.found) == (1, [("link-intermittent", "node03", "rail0")])
    assert outcome.json["findings"][0]["drainable"]


def test_the_nodes_behind_a_slow_uplink_are_named_without_a_topology(cluster, lab):
    lab.shape_uplink(0, 1, RATE_MBIT)
    outcome = cluster.finish(start(cluster, SHUFFLED, expect={"oversubscription": 1}))
    assert (outcome.code, outcome.found) == (1, [("uplink-slow", None, None)])
    behind = [name for name in lab.names if lab.leaf(name) == 1]
    assert sorted(outcome.json["coverage"]["nodes"]["undecided"]) == behind
    assert [name for name in lab.names if name in outcome.evidence] == behind
