"""The command line of `python3 tests/guests`."""

import argparse
import dataclasses
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

from lab.command import LAB_FAILED
from lab.errors import LabError

from .cluster import Guests
from .layout import Layout

EXAMPLES = """\
examples:
  python3 tests/guests --nodes 2 --rails 1 -- ssh node01 ibv_devinfo
  python3 tests/guests --nodes 3 --rails 2 --rate 4

The exit status is the command's, 2 for a wrong command line, and 125 if the guests themselves fail.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 tests/guests",
        usage="%(prog)s [OPTION...] [-- COMMAND...]",
        description="Boots QEMU guests, runs a command or a shell on their operator's machine, and removes them.\n"
        "It needs root.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--nodes", type=int, metavar="N", help="named node01, node02... (default: 2)")
    add("--rails", type=int, metavar="N", help="soft-RoCE devices rxe0, rxe1... in each guest (default: 0)")
    add("--rate", type=float, dest="rate_mbit", metavar="MBIT", help="Mb/s of every rail (default: no limit)")
    add("--layout", type=Path, metavar="FILE", help="start from the Layout named GUESTS in this Python file")
    return parser


def _layout_in(path: Path) -> Layout:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))  # as pytest.ini does, for a test file
    layout = runpy.run_path(str(path)).get("GUESTS")
    if not isinstance(layout, Layout):
        raise LabError(f"{path} has no Layout named GUESTS")
    return layout


def main(words: list[str]) -> int:
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    options = {name: value for name, value in vars(parser.parse_args(words[:split])).items() if value is not None}
    try:
        layout = dataclasses.replace(_layout_in(options.pop("layout")) if "layout" in options else Layout(), **options)
    except (LabError, OSError) as error:
        parser.error(str(error))
    try:
        with Guests(layout) as guests:
            print(f"guests: {', '.join(guests.names)} are up, and share {guests.shared}", file=sys.stderr, flush=True)
            # The terminal sends Ctrl-C to the command too, which needs the guests while it cleans up.
            signal.signal(signal.SIGINT, lambda *_: None)
            status = subprocess.call([*guests.operator, *(words[split + 1 :] or [os.environ.get("SHELL", "/bin/sh")])])
            return status if status >= 0 else 128 - status
    except LabError as error:
        print(f"guests: {error}", file=sys.stderr)
        return LAB_FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
