"""The links check through the NCCL stand-in: how NCCL is bound to one NIC, and how that is confirmed.

The stand-in paces its transfers by the clock, and a weak link runs at half the rate.
"""

import re

import pytest
from cluster import named
from gpu_nodes import SYSTEM, GpuNodes, summary

pytestmark = pytest.mark.alone
plain_only = pytest.mark.plain_only

LAB = {"nodes": 3, "rails": 2, "rate_mbit": 100}
# The line rate that matches the stand-in's 20 MB/s between two GPUs.
GBIT = 0.168


@pytest.fixture
def nodes(cluster):
    return GpuNodes(cluster)


def run(gpu_nodes, fault=None, gbit=GBIT, **keys):
    plan = {"skip": [], "links": {"duration": "150ms"}, "expect": {"nic_gbit": gbit}, **keys}
    return gpu_nodes.run("--only links", fault, **plan)


def test_each_nic_is_tested_from_its_gpu_and_a_slow_one_is_named_with_its_guid(nodes):
    nodes.add_rdma(gbit=GBIT)
    outcome = run(nodes, "weaknet:1@node02")
    assert outcome.found == [("link-slow", "node02", "mlx5_1")]
    assert "GUID 0x0000000000000201" in outcome.evidence
    assert "could not be measured from host memory" in outcome.evidence
    ports = outcome.json["fabric"]["ports"]
    assert {(port["nic"], port["gpu"]) for port in ports} == {("mlx5_0", "gpu0"), ("mlx5_1", "gpu1")}
    assert all(port["counters"][0]["sent_bytes"] > 1e6 for port in ports)
    assert "3 GPU pairs at " in summary(outcome, "links")


@plain_only
def test_a_dead_rdma_link_is_not_blamed_on_the_partner_that_reports_it(nodes):
    nodes.add_rdma(gbit=GBIT)
    assert run(nodes, "deadnet:0@node02").found == [("link-down", "node02", "mlx5_0")]


@plain_only
def test_traffic_that_the_counters_do_not_show_is_unmeasured_and_errors_are_named(nodes):
    nodes.add_rdma(gbit=GBIT)
    (nodes.lab.path("node03", SYSTEM) / "sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data").unlink()
    outcome = run(nodes, "noisy:1@node01")
    assert outcome.found == [("link-errors", "node01", "mlx5_1"), ("link-unmeasured", None, None)]
    assert "(symbol_error)" in outcome.evidence
    assert "node03 mlx5_0 could not be measured: the byte counters of node03 mlx5_0 can't be read" in outcome.evidence

    nodes.add_rdma(gbit=GBIT)
    outcome = run(nodes, "stray:0@node02", nodes=2)
    assert (outcome.code, outcome.found) == (3, [("link-unmeasured", None, None)])
    assert "so the traffic took another path" in outcome.evidence


@plain_only
def test_a_link_that_is_slow_only_from_the_gpu_is_not_the_networks_fault(nodes, lab):
    for node in lab.names:
        (lab.path(node, SYSTEM) / "sys/class").mkdir()
        (lab.path(node, SYSTEM) / "sys/class/net").symlink_to("/sys/class/net")
    lab.shape("node03", "rail1", 50)
    outcome = run(nodes, "weaknet:0@node01", gbit=0.1, env={"STANDIN_LINK_MBS": "13"})
    assert outcome.found == [("gpu-nic-path-slow", "node01", "rail0"), ("link-slow", "node03", "rail1")]
    assert re.search(r"came from gpu0\. From host memory, the NIC reaches ([89]\d\.\d|1[0-5]\d) Mb/s", outcome.evidence)
    assert "It also fails from host memory" in outcome.evidence


@plain_only
def test_a_group_of_efa_nics_is_narrowed_down_by_its_counters(nodes, lab):
    for node in lab.names:
        for number in range(4):
            nodes.set_rdma(node, f"rdmap{number}", efa=True)
    outcome = run(nodes, "weaknet:1@node03", gbit=GBIT / 2)
    assert outcome.found == [("link-slow", "node03", "rdmap3")]
    assert "the group rdmap2+rdmap3" in outcome.evidence
    nics = outcome.json["coverage"]["nics"]
    assert (nics["bad"], nics["undecided"], nics["tested"]) == (["node03/rdmap3"], ["node03/rdmap2"], 12)


def share_one_switch(nodes):
    """Puts both GPUs and four EFA devices of each node on one PCIe switch, as on AWS's p5en."""
    for node in nodes.lab.names:
        root = nodes.lab.path(node, SYSTEM) / "sys"
        links = {f"0000:a{gpu}:00.0": f"bus/pci/devices/0000:a{gpu}:00.0" for gpu in range(2)}
        for number in range(4):
            nodes.set_rdma(node, f"rdmap{number}", efa=True)
            links[f"0000:b{number}:00.0"] = f"class/infiniband/rdmap{number}/device"
        for port, (address, link) in enumerate(links.items()):
            device = f"devices/pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:0{port}.0/{address}"
            (root / device).mkdir(parents=True)
            (root / link).symlink_to(f"../../../{device}")


@plain_only
def test_efa_nics_that_two_gpus_share_are_tested_one_by_one(nodes):
    share_one_switch(nodes)
    outcome = run(nodes, nodes=2, env={"STANDIN_GPUS_PER_SWITCH": "2"})
    assert (outcome.code, outcome.found) == (0, [])
    ports = {(port["nic"], port["gpu"]) for port in outcome.json["fabric"]["ports"]}
    assert ports == {("rdmap0", "gpu0"), ("rdmap1", "gpu0"), ("rdmap2", "gpu1"), ("rdmap3", "gpu1")}


@plain_only
def test_a_libfabric_that_can_not_hide_efa_nics_is_named(nodes):
    share_one_switch(nodes)
    outcome = run(nodes, nodes=2, env={"STANDIN_GPUS_PER_SWITCH": "2", "STANDIN_LIBFABRIC_MAJOR": "1"})
    assert (outcome.code, set(outcome.causes)) == (3, {"link-unmeasured"})
    assert "needs FI_EFA_IFACE, which came with libfabric 2.0" in outcome.evidence


def test_tcpxo_is_confirmed_by_nccls_log_since_no_counter_sees_it(nodes, lab):
    for node in lab.names:
        (lab.path(node, SYSTEM) / "sys/class").mkdir()
        (lab.path(node, SYSTEM) / "sys/class/net").symlink_to("/sys/class/net")
    tcpxo = {"NCCL_FASTRAK_IFNAME": "rail0,rail1"}
    outcome = run(nodes, nodes=2, env=tcpxo)
    assert (outcome.code, outcome.found) == (0, [])
    assert all(port["counters"][0]["sent_bytes"] < 1e4 for port in outcome.json["fabric"]["ports"])

    outcome = run(nodes, "stray:1@node02,nordma:0@node01", nodes=2, env=tcpxo)
    assert (outcome.code, set(outcome.causes)) == (3, {"link-unmeasured"})
    assert "NCCL's log on node02 shows that TCPXO used rail0 instead of rail1" in outcome.evidence
    assert "NCCL's log on node01 does not show that it used TCPXO for rail0" in outcome.evidence


@plain_only
@pytest.mark.parametrize(
    ("fault", "device", "words"),
    [
        ("weak:2", "gpu2", "with 3 other GPUs"),
        ("nvlink-down:1", "gpu1", "only 17 of its NVLinks are up, and the other GPUs have 18"),
        ("weakpair:0,weakpair:3", None, "gpu0 to gpu3 reaches"),
    ],
)
def test_a_weak_nvlink_is_named(nodes, fault, device, words):
    outcome = run(nodes, fault, nodes=1, env={"STANDIN_GPUS": "4"}, links={"duration": "300ms"}, expect={})
    assert outcome.found == [("nvlink-degraded", "node01", device)]
    assert words in outcome.evidence
    assert len(outcome.json["nodes"][0]["gpu_links"]) == 12


def test_a_busy_gpu_gets_no_load_and_its_node_goes_on_leading(nodes):
    nodes.add_rdma(gbit=GBIT)
    outcome = run(nodes, "busy:0@node01")
    assert named(outcome) == [("gpu-busy", "node01")]
    assert outcome.json["coverage"]["nodes"]["good"] == ["node02", "node03"]


@plain_only
def test_a_node_with_a_bad_nic_is_still_soaked_and_one_with_a_bad_gpu_has_its_nics_tested(nodes):
    nodes.add_rdma(gbit=GBIT)
    plan = {"skip": [], "links": {"duration": "150ms"}, "expect": {"nic_gbit": GBIT}}
    for flags in ("--only links --soak 4s", "--only gpu,links"):
        outcome = nodes.run(flags, "noisy:1@node02,flip:0@node02", env={"STANDIN_WARM": "2"}, **plan)
        failed = [(f["cause"], f["node"], f["device"]) for f in outcome.json["findings"] if f["status"] == "fail"]
        assert {("gpu-corruption", "node02", "gpu0"), ("link-errors", "node02", "mlx5_1")} <= set(
            failed
        ), outcome.report
        assert {node for _, node, _ in failed} <= {"node02", None}
