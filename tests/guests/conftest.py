"""The fixtures of the tests that run in QEMU guests."""

import uuid

import pytest
from cluster import Cluster

from guests import Guests


@pytest.fixture(scope="module")
def guests(request):
    """The guests that the module's GUESTS describes."""
    with Guests(request.module.GUESTS) as started:
        yield started


@pytest.fixture
def cluster(guests):
    """Runs shakedown on the operator's machine. Every test also checks that it leaves nothing in any guest."""
    made = Cluster(guests, uuid.uuid4().hex[:8])
    made.timeout_s = 900  # emulation is slow
    yield made
    try:
        made.assert_clean()
    finally:
        for process in made.started:
            process.kill()
            process.wait()
        guests.network.heal()
