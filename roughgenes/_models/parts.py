"""What the parts of a saved model are made of, so that each can be written as JSON and checked when read."""

from typing import Any

import msgspec
import numpy as np


class Part(msgspec.Struct, frozen=True, eq=False):
    """Fields are plain values, arrays and other parts. `__post_init__` raises ValueError if they do not fit."""


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_shape(shape: tuple[int, ...], **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        require(array.shape == shape, f"{name} should have shape {shape}")
