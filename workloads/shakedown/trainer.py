"""One rank's replica of a model under DistributedDataParallel."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import inspect
from typing import Any, ContextManager, Iterable

import torch
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from .clock import COMMUNICATION, COMPUTE, Clock
from .data import Batch
from .models import ModelSetup


def digest(tensors: Iterable[torch.Tensor]) -> str:
    hashed = hashlib.sha256()
    for tensor in tensors:
        plain = tensor.detach().cpu().contiguous()
        hashed.update(ctypes.string_at(plain.data_ptr(), plain.numel() * plain.element_size()))
    return hashed.hexdigest()[:16]


class Trainer:
    def __init__(self, setup: ModelSetup, device: torch.device, precision: str) -> None:
        self.setup, self.device, self.precision = setup, device, precision
        self.network = setup.network
        self.clock = Clock(device)
        # Synchronizing the batch norms' statistics would make every forward pass wait, which would hide a slow rank.
        renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
        self.replica = DistributedDataParallel(
            self.network,
            device_ids=[device.index] if device.type == "cuda" else None,
            gradient_as_bucket_view=True,
            **{"forward_sync_buffers" if renamed else "broadcast_buffers": False},
        )
        self.optimizer = self.new_optimizer()
        self.scaler = None
        if precision == "fp16":
            self.scaler = getattr(getattr(torch, "amp", None), "GradScaler", torch.cuda.amp.GradScaler)()
        # From the last gradient on, the backward pass only waits for the all_reduce.
        next(self.network.parameters()).register_hook(lambda _: self.clock.enter(COMMUNICATION))

    def new_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), lr=self.setup.learning_rate)

    def autocast(self) -> ContextManager[Any]:
        if self.precision == "fp32":
            return contextlib.nullcontext()
        dtype = torch.bfloat16 if self.precision == "bf16" else torch.float16
        return torch.autocast(self.device.type, dtype=dtype)

    def step(self, batch: Batch) -> torch.Tensor:
        """The loss stays on the device, since reading it would wait for the step."""
        samples, labels = (tensor.to(self.device, non_blocking=True) for tensor in batch)
        self.clock.enter(COMPUTE)
        self.optimizer.zero_grad(set_to_none=True)
        with self.autocast():
            loss = functional.cross_entropy(self.replica(samples).float(), labels)
        (self.scaler.scale(loss) if self.scaler else loss).backward()
        self.clock.enter(COMPUTE)
        if self.scaler:
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            self.optimizer.step()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}

    def state_digest(self) -> str:
        """A digest of the state that all ranks share. This leaves out the batch norms' statistics."""
        parameters = list(self.network.parameters())
        moments = [value for one in parameters for _, value in sorted(self.optimizer.state[one].items())]
        return digest([*parameters, *filter(torch.is_tensor, moments)])

    def restore(self, state: dict[str, Any]) -> None:
        """Clears all state first, so that the test is like a job that restarts."""
        with torch.no_grad():
            for parameter in self.network.parameters():
                parameter.zero_()
        self.optimizer = self.new_optimizer()
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
