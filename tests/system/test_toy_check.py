"""A new check needs only its folder, its row in the registry and its records. This builds tests/toy_check that way."""

import os
import shutil
import subprocess

import harness
import pytest
from harness import REPO

pytestmark = [pytest.mark.slow, pytest.mark.plain_only]


def insert_before(path, anchor, text):
    source = path.read_text()
    assert source.count(anchor) == 1
    path.write_text(source.replace(anchor, text + anchor))


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for folder in ("src", "data", "workloads", "cmake"):
        shutil.copytree(REPO / folder, copy / folder)
    shutil.copy(REPO / "CMakeLists.txt", copy)

    shutil.copytree(REPO / "tests/toy_check/checks/fans", copy / "src/checks/fans")
    insert_before(copy / "src/checks/registry.c", "ROW(gpu)", "ROW(fans) ")
    insert_before(copy / "src/model/inventory.h", "struct health health;", "int64_t fan_rpm; ")
    insert_before(copy / "src/model/inventory.c", "NODE(health,", "NODE(fan_rpm, INT, .quiet = true), ")

    configure = ["cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-Werror"]
    subprocess.run(configure, cwd=copy, check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", "build", "-j", str(os.cpu_count()), "--", "-s"], cwd=copy, check=True)
    return copy / "build/shakedown"


@pytest.fixture
def toy(shakedown, binary, monkeypatch):
    """Results are validated against the new binary's schema, which has to know the check."""
    monkeypatch.setattr(harness, "BINARY", binary)
    harness.validator.cache_clear()
    yield lambda *args, **env: shakedown(*args, program=binary, **env)
    harness.validator.cache_clear()


def statuses(outcome):
    return {check["name"]: check["status"] for check in outcome.json["checks"]}


def test_only_selects_it_and_it_passes_only_where_it_measured(toy):
    assert statuses(toy("run --only fans --json", FAN_RPM=5000)) == {"fans": "pass"}
    assert statuses(toy("run --only fans --json")) == {"fans": "incomplete"}
    assert "did you mean 'fans'" in toy("run --only fanz").err.lower()


def test_the_dry_run_lists_its_step(toy):
    steps = toy("run --only fans --dry-run --json").json["steps"]
    assert [(step["check"], step["step"]) for step in steps] == [("fans", "read the speed of each node's fan")]


def test_every_report_shows_it(toy):
    assert toy("run --only fans --out run", FAN_RPM=321).code == 1
    expected = {
        "text": "the fan turns at 321 rpm",
        "json": '"fan_rpm": 321',
        "markdown": "## Fans",
        "html": "<h2>Fans</h2>",
        "junit": 'name="fans"',
        "csv": "check,fans,fail",
        "prometheus": 'shakedown_check{check="fans",status="fail"} 1',
    }
    for name, text in expected.items():
        assert text in toy("report run --format", name).out, name


def test_only_a_retest_that_passes_it_clears_its_fault(toy):
    assert toy("run --only hello,fans --out first", FAN_RPM=321).code == 1
    assert toy("run --retest first --out unread").code == 3
    assert toy("report first unread").code == 1
    retest = toy("run --retest first --out repaired --json", FAN_RPM=5000)
    assert statuses(retest) == {"hello": "pass", "fans": "pass"}
    signoff = toy("report first unread repaired --json")
    assert signoff.code == 0 and signoff.json["nodes"][0]["fan_rpm"] == 5000
