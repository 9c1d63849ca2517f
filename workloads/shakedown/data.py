"""Loads batches for either model through a real DataLoader. They are generated, or read from the user's files."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import os
import random
import re
import signal
import zlib
from typing import Iterator, Tuple

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from .relay import CHANNEL, Trouble

Batch = Tuple[torch.Tensor, torch.Tensor]

# Labels and tokens use only a few of a model's outputs, so that there is something to learn from any data.
CLASSES = 10
BYTE_VALUES = 256

POOL = 250
MAX_FILES = 100_000
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
PR_SET_PDEATHSIG = 1


class Unreadable(Exception):
    """A file cannot be read. The DataLoader raises it again in the rank, with a traceback before the message."""


def list_files(folder: str) -> list[str]:
    """Lists the files that are not hidden. It follows links, because data sets are often made of them."""
    files: list[str] = []
    seen = set()

    def refuse(error: OSError) -> None:
        if error.filename == folder:
            raise Trouble("data-unreadable", f"cannot read {folder}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            files += [os.path.join(parent, name) for name in sorted(names) if not name.startswith(".")]
        seen.add(real)
        if len(files) >= MAX_FILES:
            break
    if not any(is_sample(path) for path in files):
        raise Trouble("data-unreadable", f"{folder} contains no files, or only empty ones")
    return files


def is_sample(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def as_tensor(content: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def share(tensor: torch.Tensor) -> torch.Tensor:
    """Moves the tensor to /dev/shm. If that is full, PyTorch 2 leaves a partial file, which its error names."""
    try:
        return tensor.share_memory_()
    except RuntimeError as error:
        for name in re.findall(rf"</(torch_{os.getpid()}_\w+)>", str(error)):
            with contextlib.suppress(OSError):
                os.remove(f"/dev/shm/{name}")
        raise


class Batches(Dataset):
    def __init__(self, images: bool, side: int, batch_size: int, rank: int, folder: str | None) -> None:
        self.images, self.side, self.batch_size, self.rank = images, side, batch_size, rank
        self.shape = (side, side, 3) if images else (side + 1,)
        self.files = list_files(folder) if folder else []
        self.pillow = None
        if self.files and images and importlib.util.find_spec("PIL"):
            self.pillow = importlib.import_module("PIL.Image")
        if images and not self.files:
            patterns = torch.randint(0, 128, (CLASSES, *self.shape), dtype=torch.uint8)
            noise = torch.randint(0, 128, (POOL, *self.shape), dtype=torch.uint8)
            self.pool = patterns[torch.arange(POOL) % CLASSES] + noise

    def generate(self, rng: random.Random) -> Batch:
        picks = torch.tensor([rng.randrange(POOL) for _ in range(self.batch_size)])
        if self.images:
            return self.pool.index_select(0, picks), picks % CLASSES
        return (picks[:, None] + torch.arange(self.side + 1) * (1 + picks[:, None] % 3)) % BYTE_VALUES, picks

    def read_sample(self, path: str, rng: random.Random) -> torch.Tensor:
        """Decodes an image. From any other file, it takes one sample's bytes at a random offset."""
        wanted = torch.Size(self.shape).numel()
        with open(path, "rb") as file:
            if self.pillow and path.lower().endswith(IMAGE_SUFFIXES):
                try:
                    return as_tensor(self.pillow.open(file).convert("RGB").resize(self.shape[:2]).tobytes())
                except Exception:
                    pass  # large data sets have a few broken images
            file.seek(rng.randrange(max(os.fstat(file.fileno()).st_size - wanted, 0) + 1))
            content = file.read(wanted) or b"\0"
        return as_tensor((content * (wanted // len(content) + 1))[:wanted])

    def read(self, rng: random.Random) -> Batch:
        samples: list[torch.Tensor] = []
        labels = []
        while len(samples) < self.batch_size:
            path = rng.choice(self.files)
            try:
                if is_sample(path):
                    samples.append(self.read_sample(path, rng).view(self.shape))
                    labels.append(zlib.crc32(os.fsencode(os.path.dirname(path))) % CLASSES)
            except OSError as error:
                raise Unreadable(f"cannot read {path}: {error.strerror}") from None
        return torch.stack(samples), torch.tensor(labels)

    def __getitem__(self, step: int) -> Batch:
        rng = random.Random(f"{self.rank} {step}")
        samples, labels = self.read(rng) if self.files else self.generate(rng)
        if not self.images:
            samples, labels = samples[:, :-1].long().contiguous(), samples[:, 1:].long().flatten()
        if get_worker_info() is None:
            return samples, labels
        # Here a full /dev/shm raises an error. In the loader's queue, it would only make the batch never arrive.
        return share(samples), share(labels)


def start_loader_process(_: int) -> None:
    os.close(CHANNEL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def load(batches: Batches, count: int, workers: int, pinned: bool) -> Iterator[Batch]:
    """The loader's processes start now, before there is a communicator for them to inherit."""
    options = {"worker_init_fn": start_loader_process, "multiprocessing_context": "fork"} if workers else {}
    loader = DataLoader(batches, None, sampler=range(count), num_workers=workers, pin_memory=pinned, **options)
    return iter(loader)


def next_batch(batches: Iterator[Batch]) -> Batch:
    try:
        return next(batches)
    except Unreadable as error:
        raise Trouble("data-unreadable", str(error).strip().rpartition("Unreadable: ")[2]) from None
