"""What doctor and hello find on several lab nodes with the stand-in's GPUs."""

import json

import pytest
from gpu_nodes import SYSTEM, GpuNodes

LAB = {"nodes": 2, "rails": 2}

pytestmark = pytest.mark.plain_only


def test_each_gpu_of_each_node_has_its_own_uuid_until_it_is_replaced(cluster):
    nodes = GpuNodes(cluster)

    def uuids(**env):
        result = nodes.run("--only hello", nodes=2, env=env).json
        return {(node["name"], gpu["name"]): gpu["uuid"] for node in result["nodes"] for gpu in node["gpus"]}

    first, later = uuids(), uuids(STANDIN_REPLACED="1@node02")
    assert len(set(first.values())) == 4
    assert [part for part in first if first[part] != later[part]] == [("node02", "gpu1")]


@pytest.mark.parametrize("state", ["2: Polling", "3: Disabled"])
def test_ethernet_ports_do_not_count_for_expected_rdma_ports_that_are_down(cluster, lab, state):
    nodes = GpuNodes(cluster)
    nodes.add_rdma(up=False)
    for node in lab.names:
        for port in lab.path(node, f"{SYSTEM}/sys/class/infiniband").glob("*/ports/1"):
            (port / "phys_state").write_text(state)
    plan = cluster.write("expect.yaml", json.dumps({"env": nodes.env, "expect": {"nics": 2}}))
    outcome = cluster(f"doctor --on ssh --hosts node01,node02 --json --plan {plan}")
    assert outcome.code == 1 and ("nic-missing", "node02", None) in outcome.found, outcome.evidence
