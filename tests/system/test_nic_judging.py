"""How hello judges the nodes' NICs, from made-up facts. test_cluster_gpus.py has the same path on the lab."""

import pytest
from cluster import named
from journals import Journal

pytestmark = pytest.mark.plain_only

NODES = ["node01", "node02", "node03"]


def cluster_with_two_ports(gbit=400, **expect):
    """Each node also has two Ethernet interfaces that are up."""
    journal = Journal(NODES, checks=["hello"])
    journal.request["plan"]["expect"] = expect
    for node in journal.nodes.values():
        ports = [{**nic, "gbit": gbit, "model": "MT4129"} for nic in node["nics"][:2]]
        node["gpus"] = node["gpus"][:2]
        node["nics"] = ports + [{"name": f"rail{n}", "kind": "ip", "up": True} for n in range(2)]
    return journal


def judge(shakedown, journal):
    return shakedown("report --json", journal.save(shakedown, "run"))


def test_ethernet_does_not_make_up_for_rdma(shakedown):
    journal = cluster_with_two_ports(nics=2)
    for port in journal.nodes["node02"]["nics"][:2]:
        port.update(up=False, gbit=None)
    outcome = judge(shakedown, journal)
    assert (outcome.code, named(outcome)) == (1, [("nic-missing", "node02")])
    assert "Down: mlx5_0, mlx5_1" in outcome.evidence


def test_slow_ports_on_every_node_warn_unless_the_plan_expects_that_rate(shakedown):
    outcome = judge(shakedown, cluster_with_two_ports(gbit=200))
    assert (outcome.json["verdict"], named(outcome)) == ("warn", [("link-rate-low", "")])
    assert judge(shakedown, cluster_with_two_ports(gbit=200, nic_gbit=200)).json["verdict"] == "pass"


def test_nodes_that_all_have_less_than_the_plan_expects_all_fail(shakedown):
    outcome = judge(shakedown, cluster_with_two_ports(gbit=200, nics=4, nic_gbit=400))
    assert outcome.code == 1
    assert set(named(outcome)) == {(cause, node) for cause in ("nic-missing", "link-rate-low") for node in NODES}
