"""Sets up PyTorch's process group. The first rank opens the store, and the lead passes its port to the others."""

from __future__ import annotations

import errno
import itertools
import os
import re
import socket
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from .relay import Relay, Trouble, describe

# The second round is for a store that thousands of ranks connect to at once.
CONNECT_S = (3, 15)

# PyTorch's timeout must never expire first, because our own timeouts give better messages.
TORCH_TIMEOUT = timedelta(days=1)


def open_store(ranks: int, first_port: int, last_port: int) -> Any:
    for port in range(first_port, last_port + 1):
        try:
            # Try the port first. PyTorch would log that it is taken, and that line could be blamed for a later error.
            socket.create_server(("", port)).close()
            return distributed.TCPStore("127.0.0.1", port, ranks, True, TORCH_TIMEOUT, wait_for_workers=False)
        except (OSError, RuntimeError) as error:
            reason = describe(error)
    raise Trouble("port-blocked", f"no port is free for PyTorch's store: {reason}")


def first_reachable(addresses: list[str], port: int) -> str:
    reasons = {}
    for within_s, address in itertools.product(CONNECT_S, addresses):
        try:
            socket.create_connection((address, port), within_s).close()
            return address
        except OSError as error:
            reasons[address] = f"{address}: {error.strerror or error}"
    raise Trouble("port-blocked", f"cannot connect to the first rank at port {port} ({'; '.join(reasons.values())})")


def disable_abort_on_peer_loss() -> None:
    """PyTorch would abort a healthy rank whose peer is gone, and that would count as this rank's crash."""
    release = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])
    os.environ.pop("NCCL_ASYNC_ERROR_HANDLING", None)
    os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING" if release >= (2, 2) else "NCCL_ASYNC_ERROR_HANDLING"] = "0"


def join(relay: Relay, task: dict[str, Any], device: torch.device) -> None:
    disable_abort_on_peer_loss()
    if relay.interfaces:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", relay.interfaces)
    # Under torchrun this would make the first rank look for a store that is not there.
    os.environ.pop("TORCHELASTIC_USE_AGENT_STORE", None)
    relay.begin("opening PyTorch's store", relay.start_s, cause="port-blocked")
    store = None if relay.rank else open_store(relay.ranks, task["first_port"], task["last_port"])
    port = relay.exchange(None if store is None else store.port, everyone=True)[0]
    relay.begin_together("joining the other ranks", relay.start_s)
    backend = "nccl" if device.type == "cuda" else "gloo"
    try:
        if store is None:
            store = distributed.TCPStore(
                first_reachable(task["store_addresses"], port), port, relay.ranks, False, TORCH_TIMEOUT
            )
        distributed.init_process_group(
            backend, store=store, rank=relay.rank, world_size=relay.ranks, timeout=TORCH_TIMEOUT
        )
    except (OSError, RuntimeError) as error:
        # PyTorch passes the system's error on only as text.
        relay.report(refused=os.strerror(errno.ECONNREFUSED) in str(error))
        raise


def max_over_ranks(values: list[float], device: torch.device) -> list[float]:
    """The maximum of each value over all ranks."""
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    distributed.all_reduce(tensor, distributed.ReduceOp.MAX)
    return list(tensor.tolist())
