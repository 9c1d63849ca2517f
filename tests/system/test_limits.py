"""Input that is too large, too deep or damaged is refused with its place and cause, and large real input is not."""

import gzip
import json
import os
import re

import pytest
from harness import REPO

RENDER = "render --on kubernetes --kubectl /nowhere --image train --platform tcp"
PLAN = "run --only hello --plan in"
HOSTS = f"{RENDER} --hostfile in"
TOPOLOGY = f"{RENDER} --nodes 2 --topology in"
CAPTURE = "doctor --root in"
SEEDS = REPO / "tests/fuzz/seeds"


def aliases(count, width):
    lines = [f"k{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(count)]
    return "\n".join(["k0: &a0 [x]", *lines])


# The command, the file's content (or the size of a file of zeroes), and the error.
TOO_MUCH = {
    "plan-size": (PLAN, "# padding\n" * 200000, "in is larger than the limit of 1M"),
    "plan-packed": (PLAN, gzip.compress(b"# padding\n" * 200000), "in is larger than the limit of 1M"),
    "plan-depth": (PLAN, "a: " + "[" * 100000, "in:1: nested more than 32 deep"),
    "alias-depth": (PLAN, aliases(20000, 1), "in:32: nested more than 32 deep"),
    "alias-size": (PLAN, aliases(28, 4), "in:10: aliases repeat more than the limit of 1M"),
    "variables": (PLAN, "env:\n" + "".join(f" A{n}: 1\n" for n in range(5000)), "more than the limit of 4096 names"),
    "hostfile-size": (HOSTS, (16 << 20) + 1, "in is larger than the limit of 16M"),
    "hosts": (HOSTS, "a[1-999999999]b[1-999999999]", "in:1: the list has more than 100000 hosts"),
    "hosts-on-a-line": (HOSTS, "a:1;" * 200000, "in:1: the list has more than 100000 hosts"),
    "host-name": (HOSTS, "a" * 321, "is too long for a host name"),
    "topology-size": (TOPOLOGY, (1 << 30) + 1, "in is larger than the limit of 1G"),
    "topology-depth": (TOPOLOGY, '{"a":' * 100000, "in:1: nested more than 2048 deep"),
    "switches": (TOPOLOGY, "SwitchName=s Nodes=a\n" * 200, "in:129: a is on more than 128 switches"),
    "switch-name": (TOPOLOGY, f"SwitchName={'s' * 321} Nodes=a", "is too long for a switch name"),
    "cabling-line": (TOPOLOGY, f'Ca 1 "H-1" # "{"a" * 1024} b"', "in:1: the line is longer than the limit of 1024"),
    "result-size": (CAPTURE, (16 << 30) + 1, "in is larger than the limit of 16G"),
    "result-depth": (CAPTURE, "\n" + "[" * 100000, "in:2: nested more than 2048 deep"),
    "zeroes": (CAPTURE, 1 << 30, "in is not text: it starts with zero bytes"),
}


def assert_refused(outcome, said):
    assert (outcome.code, outcome.out) == (2, "") and said in outcome.err, outcome.err


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_is_refused(shakedown, case):
    call, content, said = TOO_MUCH[case]
    shakedown.write("in", "" if isinstance(content, int) else content)
    if isinstance(content, int):
        os.truncate(shakedown.folder / "in", content)
    assert_refused(shakedown(call), said)


@pytest.mark.slow
@pytest.mark.plain_only
def test_too_many_links_are_refused(shakedown):
    shakedown.write("in", "SwitchName=s Nodes=n[1-100000]\n" * 5000)
    assert_refused(shakedown(TOPOLOGY), "in:11: the file has more than 1000000 links")


@pytest.mark.plain_only
def test_the_files_of_16384_nodes_are_read(shakedown):
    shakedown.write("hosts", "".join(f"gpu{n:05}.cluster.example slots=8\r\n" for n in range(16384)))
    leaves = (
        f"SwitchName=r{rail}-{n} Nodes=gpu[{n:05}-{n + 31:05}]\n" for rail in range(8) for n in range(0, 16384, 32)
    )
    shakedown.write("cabling", "".join(leaves))
    outcome = shakedown("run --on ssh --ssh-command false --hostfile hosts --topology cabling --nodes 1 --json")
    assert outcome.json["nodes"][0]["name"] == "gpu00000.cluster.example"
    assert outcome.causes[0] == "launch-failed"


def test_the_manual_states_every_limit():
    stated = (REPO / "docs/limits.md").read_text()
    limits = re.findall(r"([A-Z_]+) (?:= |\()(\d+)(?:UL)?(?: << (\d+))?", (REPO / "src/base/limits.h").read_text())
    assert len(limits) > 10
    for name, number, shift in limits:
        figure = number + {"20": "M", "30": "G"}[shift] if shift else f"{int(number):,}"
        assert re.search(rf"[ |]{figure}[ |]", stated), name


def report_of_damaged(shakedown, old, new, seed="gpus"):
    journal = (SEEDS / f"journal/{seed}.jsonl").read_text()
    assert old in journal
    shakedown.write("run/journal.jsonl", journal.replace(old, new))
    return shakedown("report run --format json")


@pytest.mark.parametrize(
    "old, new, said",
    [
        ('"ranks":3', '"ranks":9223372036854775807', "journal.jsonl:8: ranks: must be at most 100000000"),
        ('{"name":"gpu1",', "{", "journal.jsonl:4: this entry has no 'name'"),
        ('"check":"hello"', '"check":null', "journal.jsonl:5: this entry has no 'check'"),
    ],
)
def test_a_damaged_journal_is_refused_at_its_line(shakedown, old, new, said):
    assert_refused(report_of_damaged(shakedown, old, new), said)


def test_a_gpus_test_without_a_name_is_refused(shakedown):
    outcome = report_of_damaged(shakedown, '"node":"gpu01","name":"gpu0",', '"node":"gpu01",', seed="soak")
    assert_refused(outcome, "journal.jsonl:6: a GPU's test has no name")


def test_a_count_of_wrong_results_does_not_wrap_into_a_pass(shakedown):
    outcome = report_of_damaged(shakedown, '"wrong":1,', '"wrong":9223372036854775807,')
    assert json.loads(outcome.out)["verdict"] == "fail" and outcome.causes[0] == "wrong-results"
