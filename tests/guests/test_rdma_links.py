"""The quick suite over shaped soft-RoCE links: healthy, and with each fault of a link."""

from cluster import sweeps

from guests import Layout
from guests.rdma import UNLIMITED_MEMLOCK, assert_found, run

RATE_MBIT = 4
GUESTS = Layout(nodes=3, rails=2, rate_mbit=RATE_MBIT, setup=[UNLIMITED_MEMLOCK])
EXPECT = {"nic_gbit": RATE_MBIT / 1000}


def quick(cluster):
    """The quick suite, with smaller sweeps to save time."""
    plan = {"single_node": {"host_max_bytes": "8K"}, "multi_node": {"collectives": ["all_reduce"]}}
    return run(cluster, expect=EXPECT, **plan)


def test_a_healthy_fabric_passes_the_quick_suite(cluster):
    outcome = run(cluster, expect=EXPECT)
    assert_found(outcome)
    assert outcome.code == 0 and len(outcome.json["coverage"]["nics"]["good"]) == 6
    assert [sweep["library"].split()[-1] for sweep in sweeps(outcome, "multi-node")] == ["verbs;ofi_rxm"] * 4
    assert [rail["at_line_rate"] for rail in outcome.json["fabric"]["rails"]] == [True, True]


def test_healthy_links_agree_in_both_directions(cluster):
    outcome = run(cluster, "--only", "links", "--out", "o", expect=EXPECT)
    rates = [record["gbs"] for record in cluster.journal("o") if record.get("purpose") == "near"]
    assert outcome.code == 0 and len(rates) == 4 and min(rates) > 0.97 * max(rates), rates


def test_large_collectives_keep_the_links_full(cluster):
    sizes = {"collectives": ["all_reduce", "all_gather"], "min_bytes": "3M", "host_max_bytes": "3M", "iters": 1}
    outcome = run(cluster, "--only", "multi-node", multi_node={**sizes, "warmup_iters": 0}, expect=EXPECT)
    assert_found(outcome)
    assert len(sweeps(outcome, "multi-node")) == 2


def test_a_slow_nic(cluster, guests):
    guests.network.shape("node02", "rail1", RATE_MBIT / 2)
    outcome = quick(cluster)
    assert_found(outcome, ("link-slow", "node02", "rxe1"))
    assert outcome.evidence.startswith(tuple(f"sends {tenths / 10}" for tenths in range(16, 24)))
    assert " Mb/s, " in outcome.evidence and "The other direction is healthy" in outcome.evidence


def test_a_dead_link(cluster, guests):
    guests.network.lose("node03", "rail0", 100)
    outcome = quick(cluster)
    assert_found(outcome, ("link-down", "node03", "rxe0"))
    assert "while exchanging the first message" in outcome.evidence


def test_loss_on_the_sending_side(cluster, guests):
    guests.network.lose("node01", "rail1", 2)
    outcome = quick(cluster)
    assert_found(outcome, ("link-errors", "node01", "rxe1"))
    assert "retransmissions" in outcome.evidence


def test_a_wrong_mtu(cluster, guests):
    guests.network.change("node02", "ip link set rail0 mtu 1500", "ip link set rail0 mtu 4200")
    assert_found(quick(cluster), ("mtu-mismatch", "node02", "rxe0"))


def test_a_port_whose_only_gid_is_link_local(cluster, guests):
    address = f"{guests.address('node03', 'rail1')}/24 dev rail1"
    guests.network.change("node03", f"ip address delete {address}", f"ip address add {address}")
    assert_found(quick(cluster), ("rdma-interface-missing", "node03", None))


def test_starved_cpus_blame_no_cable(cluster, guests):
    """The plan expects more than the emulated CPUs can carry, and they have other work too."""
    spin = "for i in 1 2; do timeout 600 sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $! >>/run/spinners; done"
    for name in guests.names:
        guests.network.shape(name, "rail0", 1000)
        guests.network.change(name, spin, "kill $(cat /run/spinners); rm /run/spinners")
    outcome = run(cluster, "--only", "links", "--nics", "rxe0", expect={"nic_gbit": 1})
    assert (outcome.code, set(outcome.causes)) == (3, {"link-unmeasured"}), outcome.evidence
    assert "CPU" in outcome.evidence
