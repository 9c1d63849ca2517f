"""ResNet-50 and a GPT-like Transformer, each at its real size and at a small size for CPUs."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional


def normed_convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        last = normed_convolution(width, 4 * width, 1)
        nn.init.zeros_(last[1].weight)  # each block starts as the identity, so the loss falls from the first step
        self.body = nn.Sequential(
            normed_convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            normed_convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            last,
        )
        reshapes = stride > 1 or inputs != 4 * width
        self.shortcut = normed_convolution(inputs, 4 * width, 1, stride) if reshapes else nn.Identity()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu(self.body(features) + self.shortcut(features), inplace=True)


class ResNet50(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        layers = [normed_convolution(3, width, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        channels = width
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for block in range(blocks):
                layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
                channels = 4 * width << stage
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """Takes bytes as (image, row, column, colour), the layout in which a GPU's convolutions are fastest."""
        images = pixels.permute(0, 3, 1, 2).float().div_(128).sub_(1)
        return self.layers(images if images.is_cuda else images.contiguous())


def causal_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    if hasattr(functional, "scaled_dot_product_attention"):
        return functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-2, -1)
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).triu(1)
    return scores.masked_fill(future, float("-inf")).softmax(-1) @ value


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // 64
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        batch, length, width = states.shape
        query, key, value = self.project(states).view(batch, length, 3, self.heads, 64).permute(2, 0, 3, 1, 4)
        states = states + self.merge(causal_attention(query, key, value).transpose(1, 2).reshape(batch, length, width))
        return states + self.feed(states)


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, length: int, width: int, depth: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(length, width)
        self.layers = nn.Sequential(
            *(Block(width) for _ in range(depth)), nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.layers(self.tokens(tokens) + self.positions.weight).flatten(0, 1)


@dataclass
class ModelSetup:
    """A network and its learning rate. In both networks, the first parameter is the last to get its gradient."""

    network: nn.Module
    learning_rate: float


def sample_side(model: str, small: bool) -> int:
    """An image's side in pixels, or a sequence's length in tokens."""
    return {"resnet50": 32 if small else 224, "transformer": 64 if small else 1024}[model]


def make_model(model: str, small: bool) -> ModelSetup:
    if model == "resnet50":
        return ModelSetup(ResNet50(4, 32), 1e-2) if small else ModelSetup(ResNet50(64, 1000), 1e-3)
    length = sample_side(model, small)
    return (
        ModelSetup(Transformer(512, length, 64, 1), 3e-3)
        if small
        else ModelSetup(Transformer(32768, length, 768, 12), 3e-4)
    )
