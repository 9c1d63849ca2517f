"""The lab's exception, and a polling wait that raises it on a timeout."""

import time
from collections.abc import Callable


class LabError(Exception):
    """The lab could not do what was asked. The message is a sentence for the user."""


def wait_for(
    condition: Callable[[], object], describe_failure: Callable[[], str], seconds: float = 60, pause_s: float = 0.1
) -> None:
    """`pause_s` is the longest pause between two polls."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"after {seconds:g} s, {describe_failure()}")
        time.sleep(pause)
        pause = min(2 * pause, pause_s)
