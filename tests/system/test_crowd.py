"""A real lead, with simulated agents."""

import subprocess

import pytest
from harness import BINARY

pytestmark = pytest.mark.slow


def test_a_lead_takes_two_hundred_agents_through_the_checks(shakedown):
    crowd = [BINARY.parent / "tests/crowd", BINARY, "200", shakedown.folder / "out"]
    subprocess.run(crowd, check=True, timeout=120, env=shakedown.env)
    result = shakedown("report out --json").json
    assert (result["verdict"], result["findings"]) == ("pass", [])
    assert [result["coverage"][kind]["tested"] for kind in ("nodes", "gpus", "nics")] == [200, 1600, 1600]
    assert result["benchmarks"][-1]["ranks"] == 1600
