"""The links check on rate-limited lab links, and the draining and retesting that follow from its findings.

A slow link here runs at half the healthy rate or less, so that timing noise can't change the verdict. The tests with
small differences are in tests/unit/test_links*.c, and bench/links measures them on real links.
"""

import json
import re

import pytest
from cluster import BRISK, named, sweeps
from harness import wait_until

pytestmark = [pytest.mark.alone, pytest.mark.plain_only]

LAB = {"nodes": 8, "rails": 2, "leaves": 4, "rate_mbit": 100, "slurm": True}
PLAN = {**BRISK, "skip": [], "hang_timeout": "2s", "links": {"duration": "300ms"}, "expect": {"nic_gbit": 0.1}}
# Each frame of 1,514 bytes carries 1,448 bytes of data.
PAYLOAD_GBS = 0.1 / 8 * 1448 / 1514


def run(cluster, flags, **keys):
    return cluster(f"run {flags}", cluster.plan(PLAN, **keys))


def over_ssh(cluster, flags="", **keys):
    return run(cluster, f"--on ssh --hosts {cluster.hosts} --only links --json --out out {flags}", **keys)


def reasons(lab):
    lines = lab.run(None, "sinfo", "--noheader", "--Node", "--partition=batch", "--states=drain", "--format=%N %E")
    return dict(line.split(" ", 1) for line in lines.stdout.splitlines())


def test_healthy_links_pass_at_what_tcp_allows_whatever_the_nics_are_called(cluster, lab):
    def swap_names():
        steps = ["link set rail0 down", "link set rail1 down", "link set rail0 name spare", "link set rail1 name rail0"]
        steps += ["link set spare name rail1", "link set rail0 up", "link set rail1 up"]
        lab.run("node05", "ip", "-batch", "-", input="\n".join(steps) + "\n", check=True)

    swap_names()
    try:
        outcome = over_ssh(cluster)
    finally:
        swap_names()
    assert (outcome.code, outcome.found) == (0, [])
    links = outcome.json["links"]
    assert len({(link["from"]["node"], link["from"]["nic"]) for link in links}) == 16
    assert sorted(link["gbs"] for link in links)[len(links) // 2] == pytest.approx(PAYLOAD_GBS, rel=0.02)
    for link in links:
        assert link["latency_us"] > 0
        assert (link["from"]["nic"] != link["to"]["nic"]) == ("node05" in (link["from"]["node"], link["to"]["node"]))
    assert "16 of 16 NICs at line rate" in outcome.json["checks"][0]["summary"]


def test_each_kind_of_fault_gets_its_own_cause_in_one_run(cluster, lab):
    lab.shape("node01", "rail0", 50, "send")
    lab.lossy("node03", "rail1", 2)
    lab.cut("node06", "rail0")
    lab.drop_large("node08", "rail1", 1000)
    lab.set_mtu("node05", "rail1", 1400)
    outcome = over_ssh(cluster, f"--topology {lab.shared}/cabling.txt")
    assert outcome.found == [
        ("link-slow", "node01", "rail0"),
        ("link-errors", "node03", "rail1"),
        ("mtu-mismatch", "node05", "rail1"),
        ("link-down", "node06", "rail0"),
        ("mtu-mismatch", "node08", "rail1"),
    ]
    slow = outcome.json["findings"][0]["evidence"]
    assert re.match(r"sends [45]\d\.\d Mb/s, [45]\d% of the other NICs' 9\d\.\d Mb/s\. ", slow), slow
    assert "The other direction is healthy" in slow and slow.endswith("switch leaf0-0 port 1")
    assert (cluster.folder / "out/good-nodes.txt").read_text() == "node02\nnode04\nnode07\n"
    assert (cluster.folder / "out/bad-nodes.txt").read_text() == "node01\nnode03\nnode05\nnode06\nnode08\n"
    assert cluster("report out --json").json == outcome.json


def test_slurms_topology_names_the_group_and_the_rail_of_a_slow_uplink(cluster, lab):
    lab.shape_uplink(1, 2, 80)
    outcome = run(cluster, "--nodes 8 --only links --drain --json")
    assert outcome.found == [("uplink-slow", None, "group2")]
    assert "on rail 1 (rail1)" in outcome.evidence
    assert outcome.json["coverage"]["nodes"]["undecided"] == ["node05", "node06"]
    assert (outcome.json["drains"], reasons(lab)) == ([], {})


def test_later_checks_go_on_without_the_bad_node_which_is_retested_after_its_repair(cluster, lab):
    lab.shape("node03", "rail1", 50)
    outcome = run(cluster, "--nodes 8 --only links,multi-node --out first", expect={"min_busbw_gbs": 1e-6})
    first = json.loads((cluster.folder / "first/result.json").read_text())
    assert [sweep["nodes"] for sweep in first["benchmarks"]] == [[name for name in lab.names if name != "node03"]]
    assert "scontrol update NodeName=node03 State=DRAIN Reason='shakedown: link-slow rail1: sends" in outcome.out
    assert (outcome.code, reasons(lab)) == (1, {})

    limits = {"expect": {"min_busbw_gbs": 1e-6}}
    assert named(run(cluster, "--retest first --json", **limits)) == [("link-slow", "node03")]
    lab.shape("node03", "rail1", 100)
    again = run(cluster, "--retest first --json --out second", **limits)
    assert (again.code, ["node03" in sweep["nodes"] for sweep in sweeps(again, "multi-node")]) == (0, [True])
    assert [node["name"] for node in again.json["nodes"]] == ["node01", "node02", "node03", "node04"]
    assert {link["from"]["nic"] for link in again.json["links"]} == {"rail1"}
    signoff = cluster("report first second --json")
    assert (signoff.code, [f["cause"] for f in signoff.json["findings"]]) == (0, ["retest-narrow"])
    assert len(signoff.json["coverage"]["nics"]["good"]) == 16
    assert "nothing failed in second" in cluster("run --retest second").err


def test_draining_stops_at_the_cap_and_keeps_another_reason(cluster, lab):
    for node in ("node02", "node04", "node06"):
        lab.set_mtu(node, "rail0", 1400)
    lab.run(None, "scontrol", "update", "NodeName=node02", "State=DRAIN", "Reason=new fans", check=True)
    outcome = over_ssh(cluster, "--drain --max-drained 1")
    drains = {drain["node"]: drain for drain in outcome.json["drains"]}
    assert {node: drain["outcome"] for node, drain in drains.items()} == {
        "node02": "left",
        "node04": "drained",
        "node06": "proposed",
    }
    ours = "shakedown: mtu-mismatch rail0: its MTU is 1400, but most NICs on its rail have 1500"
    assert reasons(lab) == {"node02": "new fans", "node04": ours}
    lab.run(None, "sh", "-c", f"{drains['node04']['undo']} && {drains['node06']['command']}", check=True)
    assert reasons(lab) == {"node02": "new fans", "node06": ours}


def test_a_node_that_dies_in_the_check_is_lost_and_its_partners_are_cleared(cluster, lab):
    process = cluster.start(
        *f"run --on ssh --hosts {cluster.hosts} --only links --json --out out".split(), cluster.plan(PLAN)
    )
    wait_until(
        lambda: any(record["fact"] == "ports" for record in cluster.journal("out")) and cluster.pids("node04", "worker")
    )
    lab.kill("node04")
    outcome = cluster.finish(process)
    assert [node for _, node in named(outcome) if node] == ["node04"]
    assert len(outcome.json["coverage"]["nics"]["good"]) == 14
