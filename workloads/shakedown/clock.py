"""Times the phases of each step. On a GPU it records events in the stream, so that timing does not slow the step."""

from __future__ import annotations

import time
from typing import Any

import torch

from .relay import Overrun

DATA, COMPUTE, COMMUNICATION = "data", "compute", "communication"

OVERRUNS: dict[str, Overrun] = {
    DATA: ("failed", "data-loading-slow", "it waited for a batch"),
    COMPUTE: ("silent", None, "its own computation made no progress"),
    COMMUNICATION: ("stalled", None, "it waited for the other ranks' gradients"),
}


class Clock:
    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        self.marks: list[tuple[str, Any]] = []  # each phase of a step, and when it began

    def enter(self, phase: str) -> None:
        if self.stream is None:
            self.marks.append((phase, time.perf_counter()))
            return
        event = torch.cuda.Event(enable_timing=True)
        event.record(self.stream)
        self.marks.append((phase, event))

    def wait_for_mark(self, index: int) -> None:
        if self.stream is not None:
            self.marks[index][1].synchronize()

    def overrun(self) -> Overrun:
        """What a timeout means now. This depends on the device's phase, and a GPU may be a step behind this process."""
        marks = self.marks[-12:]
        reached = [phase for phase, mark in marks if self.stream is None or mark.query()]
        copying = len(reached) < len(marks) and reached[-1:] == [DATA]
        return OVERRUNS[COMPUTE if copying or not reached else reached[-1]]

    def steps_ms(self, first: int, last: int) -> list[dict[str, float]]:
        """The time of each phase of each step, between two marks that each start a step."""
        self.wait_for_mark(last)
        steps: list[dict[str, float]] = []
        for (phase, start), (_, end) in zip(self.marks[first:last], self.marks[first + 1 :]):
            if phase == DATA:
                steps.append(dict.fromkeys(OVERRUNS, 0.0))
            steps[-1][phase] += (end - start) * 1e3 if self.stream is None else start.elapsed_time(end)
        return steps
