"""The bandwidth that is expected between nodes if the plan gives no NIC rate, on made-up journals."""

import pytest
from journals import Journal


def cluster(ports=8, gbit=400, **expect):
    journal = Journal(checks=("hello", "multi-node"))
    journal.request["plan"]["expect"] = expect
    for node in journal.nodes.values():
        port = {"kind": "infiniband", "model": "MT4129", "gbit": gbit, "up": True}
        node["nics"] = [{**port, "name": f"mlx5_{n}"} for n in range(ports)]
    return journal


def judged(shakedown, journal, busbw, collective="all_reduce"):
    journal.sweep(journal.names, busbw, collective)
    sweep = shakedown("report --json", journal.save(shakedown, "run")).sweep
    return sweep["status"], pytest.approx(sweep["expected"]["busbw_gbs"])


def test_a_400g_card_on_a_200g_fabric_is_judged_by_the_rate_of_its_ports(shakedown):
    assert judged(shakedown, cluster(gbit=200), 188) == ("pass", 190)
    assert judged(shakedown, cluster(gbit=200), 130) == ("fail", 190)


def test_a_card_that_is_split_into_two_ports_counts_once(shakedown):
    assert judged(shakedown, cluster(ports=16, gbit=200), 60, "alltoall") == ("pass", 47.5 * 31 / 24)


def test_the_plans_rate_overrides_the_rate_of_the_ports(shakedown):
    assert judged(shakedown, cluster(gbit=200, nic_gbit=400), 188) == ("fail", 370)


def test_one_slow_node_does_not_lower_what_is_expected(shakedown):
    journal = cluster()
    for port in journal.nodes["gpu000"]["nics"]:
        port["gbit"] = 200
    assert judged(shakedown, journal, 188) == ("fail", 370)


@pytest.mark.parametrize(
    "slot_gts, virtual, expect, gbs_for_each",
    [
        (32, False, {}, 48),
        (16, False, {}, 24),
        (2.5, False, {}, 24),
        (16, True, {}, 48),
        (16, False, {"nic_gbit": 400}, 48),
    ],
)
def test_a_gpu_with_two_400g_ports_is_judged_by_its_pcie_link(shakedown, slot_gts, virtual, expect, gbs_for_each):
    journal = cluster(ports=16, **expect)
    for node in journal.nodes.values():
        slots = [{"pci": gpu["pci"], "pcie": {"slot_width": 16, "slot_gts": slot_gts}} for gpu in node["gpus"]]
        node["health"] = {"virtual": virtual, "gpus": slots}
    assert judged(shakedown, journal, 60, "alltoall") == ("pass", gbs_for_each * 31 / 24)
