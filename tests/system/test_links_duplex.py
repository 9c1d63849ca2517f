"""The links check's duplex rounds through the NCCL stand-in. They need four nodes."""

import pytest
from gpu_nodes import GpuNodes

pytestmark = pytest.mark.alone

LAB = {"nodes": 4, "rails": 1, "rate_mbit": 100}
# The line rate that matches the stand-in's 20 MB/s between two GPUs.
GBIT = 0.168


def test_pairs_send_in_both_directions_at_once_and_the_counters_confirm_it(cluster):
    nodes = GpuNodes(cluster)
    nodes.add_rdma(gbit=GBIT)
    outcome = nodes.run("--only links", None, nodes=4, skip=[], links={"duration": "150ms"}, expect={"nic_gbit": GBIT})
    assert (outcome.code, outcome.found) == (0, [])
    duplex = [link for link in outcome.json["links"] if link["purpose"] == "split"]
    assert {link["from"]["node"] for link in duplex} == set(cluster.lab.names)
    assert {link["outcome"] for link in duplex} == {"measured"}
