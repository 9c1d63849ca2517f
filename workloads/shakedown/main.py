"""Reads the task from the agent, runs it, and reports how it ended."""

from __future__ import annotations

import json
import os
import platform
import shutil
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any, NoReturn

from .relay import Relay, Trouble, describe


def keep_files_in(scratch: Path) -> None:
    """Keeps caches in the scratch folder. A pod may have no home or user name, and a node must be left unchanged."""
    os.environ["TMPDIR"] = str(scratch)
    for name in ("XDG_CACHE_HOME", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"):
        os.environ.setdefault(name, str(scratch / name.lower()))
    os.environ.setdefault("CUDA_CACHE_PATH", str(scratch / "cuda"))
    os.environ.setdefault("USER", f"user{os.getuid()}")
    if not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ["HOME"] = str(scratch)


def import_torch(relay: Relay) -> None:
    relay.begin_importing("PyTorch", "torch-missing")
    try:
        import torch
    except Exception as error:
        python = f"{sys.executable} (Python {platform.python_version()})"
        raise Trouble("torch-missing", f"{python} cannot import torch: {describe(error)}") from None
    if not hasattr(torch, "autocast"):
        raise Trouble("torch-missing", f"{sys.executable} needs PyTorch 1.10 or later, but has {torch}")


def run(relay: Relay, task: dict[str, Any], scratch: Path) -> None:
    if "packages" in task:
        relay.report(path=sys.executable, version=platform.python_version())
    import_torch(relay)
    if "packages" in task:
        from .packages import check_packages

        check_packages(relay, task["packages"], task["gpus"])
    else:
        from .training import train

        train(relay, task, scratch)


def cause_of(error: BaseException) -> str | None:
    """The cause of an error that hardware cannot raise. The lead matches other errors against the log rules."""
    if isinstance(error, (AttributeError, ImportError, TypeError)):
        return "torch-missing"
    return "out-of-memory" if isinstance(error, MemoryError) else None


def main(folder: str) -> NoReturn:
    scratch = Path(folder)
    start = json.loads((scratch / "start.json").read_text(encoding="utf-8"))
    keep_files_in(scratch)
    warnings.simplefilter("ignore", FutureWarning)
    relay = Relay(start)
    relay.remove_openmp_file_later(os.getpid())
    try:
        run(relay, start["task"]["python"], scratch)
        relay.finish()
    except Trouble as trouble:
        relay.stop("failed", trouble.cause, trouble.detail)
    except BaseException as error:
        traceback.print_exc()
        relay.report(exception=describe(error))
        relay.stop("failed", cause_of(error), describe(error))
    shutil.rmtree(scratch, ignore_errors=True)
    sys.stdout.flush()
    # After an error, PyTorch's exit handlers may wait for ranks that are gone.
    os._exit(0)
