"""What the tests of the packages and training checks share."""

import json
import os
import random
from pathlib import Path

from harness import REPO

# Debian's Python, unless `make test-current` names conda-forge's. With this environment it is the nodes' python3.
PYTHON = Path(os.environ.get("SHAKEDOWN_TEST_PYTHON", "/usr/bin/python3"))
PYTHON_ENV = {"PATH": f"{PYTHON.parent}:/usr/bin:/bin", "STANDIN_PYTHON": str(PYTHON)}
PYTHON_FOLDERS = [] if PYTHON.is_relative_to("/usr") else [PYTHON.parents[1]]

PYTHON_WITH_GPUS = REPO / "tests/standin/python-with-gpus"

SHORT = {"models": ["resnet50"], "size": "small", "steps": 10, "warmup_steps": 2}

# Limits that even a busy machine meets. A test of one limit overrides that limit.
ANY_SPEED = {"min_scaling_efficiency": 1e-6, "max_data_share": 1, "max_compute_ratio": 1000}
ANY_SPEED_ALONE = {key: value for key, value in ANY_SPEED.items() if key != "min_scaling_efficiency"}


def train(machine, flags="", limits=None, hang_timeout="2m", **keys):
    """Trains on this machine. `keys` go into the plan's training."""
    plan = {
        "hang_timeout": hang_timeout,
        "training": {**SHORT, **keys},
        "expect": {"training": {**ANY_SPEED_ALONE, **(limits or {})}},
    }
    return machine(f"run --only training --json {flags} --plan", machine.write("plan.yaml", json.dumps(plan)))


def together(outcome):
    return [training for training in outcome.json["trainings"] if not training["baseline"]]


def write_large_images(folder, side=700):
    """Each takes far longer to decode than to learn from. They are bitmaps, which PIL reads by their content."""
    pixels = random.Random(0).randbytes(3 * side * side)
    for label in ("cats", "dogs"):
        os.makedirs(folder / label)
        (folder / label / "one.png").write_bytes(f"P6 {side} {side} 255\n".encode() + pixels)
    return folder
