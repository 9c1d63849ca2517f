"""The command line of `python3 tests/lab`."""

import argparse
import os
import signal
import subprocess
import sys
import time

from . import faults
from .cluster import Lab
from .errors import LabError

LAB_FAILED = 125  # as with env and timeout, a status that the command is unlikely to have

EXAMPLES = """\
examples:
  python3 tests/lab --nodes 4 --slurm --gpus 8
  python3 tests/lab --nodes 4 --rate 100 --fault shape:node03:rail0:25 -- build/shakedown run --hosts 'node[01-04]'
  python3 tests/lab --nodes 2 --fault kill:node02@2s -- ssh node02 sleep 60

The exit status is the command's, 2 for a wrong command line, and 125 if the lab itself fails.
"""


def _parser() -> argparse.ArgumentParser:
    kinds = "".join(f"  {faults.usage(name):39}{kind.meaning}\n" for name, kind in faults.KINDS.items())
    parser = argparse.ArgumentParser(
        prog="python3 tests/lab",
        usage="%(prog)s [OPTION...] [-- COMMAND...]",
        description="Brings up a cluster on this machine, runs a command or a shell on its operator's machine,\n"
        "and removes the cluster. It needs root.",
        epilog=f"faults (a HOST is a node, operator or controller):\n{kinds}\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--nodes", type=int, default=4, metavar="N", help="named node01, node02... (default: 4)")
    add("--rails", type=int, default=2, metavar="N", help="interfaces rail0, rail1... (default: 2)")
    add("--leaves", type=int, default=1, metavar="N", help="leaf switches on each rail (default: 1)")
    add("--rate", type=float, metavar="MBIT", help="Mb/s of every rail interface (default: no limit)")
    add("--slurm", action="store_true", help="run Slurm, with the operator as its login node")
    add("--kubernetes", action="store_true", help="run Kubernetes, with kubectl on the operator's machine")
    add("--gpus", type=int, default=0, metavar="N", help="GPUs a node for Slurm to hand out (default: 0)")
    add("--fault", action="append", default=[], metavar="FAULT[@DELAY]", help="at once, or as in @5s; repeatable")
    return parser


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    options = parser.parse_args(words[:split])
    try:
        lab = Lab(
            options.nodes, options.rails, options.leaves, options.rate, options.slurm, options.gpus, options.kubernetes
        )
        schedule = sorted((faults.parse(text, lab.layout) for text in options.fault), key=lambda fault: fault.delay_s)
    except LabError as error:
        parser.error(str(error))
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with lab:
            return _run_command(lab, words[split + 1 :], schedule)
    except LabError as error:
        _log(str(error))
        return LAB_FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run_command(lab: Lab, command: list[str], schedule: list[faults.Fault]) -> int:
    _log(f"{lab.names[0]} to {lab.names[-1]} are up, and share $LAB_SHARED ({lab.shared})")
    while schedule and not schedule[0].delay_s:
        _inject(lab, schedule.pop(0))
    if not command:
        _log("this is the operator's machine; exit to remove the lab")
        command = [os.environ.get("SHELL", "/bin/sh")]
    # The terminal sends Ctrl-C to the command too, which needs the lab while it cleans up.
    signal.signal(signal.SIGINT, lambda *_: None)
    process = subprocess.Popen([*lab.operator, *command])
    started = time.monotonic()
    for fault in schedule:
        try:
            process.wait(max(0, started + fault.delay_s - time.monotonic()))
            _log(f"the command ended before {fault.text}")
        except subprocess.TimeoutExpired:
            _inject(lab, fault)
    status = process.wait()
    return status if status >= 0 else 128 - status


def _inject(lab: Lab, fault: faults.Fault) -> None:
    _log(fault.text)
    fault.inject(lab)


def _log(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)
