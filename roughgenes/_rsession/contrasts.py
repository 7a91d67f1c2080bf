"""A contrast as a weight for each class."""

import ast
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core.checks import check_choice, listing
from .._data.levels import level_name

Contrast = str | Sequence[Any] | Mapping[Any, float]
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}


def _formula_weights(formula: str, classes: list[str]) -> Any:
    """Class names are swapped for plain ones first, since they may be such as `BCR/ABL`."""
    names = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
    plain = re.sub(rf"(?<![\w.])({names})(?![\w.])", lambda found: f"_{classes.index(found[1])}", formula)
    units = {f"_{number}": unit for number, unit in enumerate(np.eye(len(classes)))}

    def value(node: Any) -> Any:
        match node:
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.Constant(int() | float() as number):
                return number
        return units[ast.unparse(node)]

    try:
        with np.errstate(all="ignore"):
            return value(ast.parse(plain.strip(), mode="eval").body)
    except (SyntaxError, KeyError, ZeroDivisionError):
        return np.nan


def class_weights(contrast: Contrast, classes: list[str]) -> np.ndarray:
    if isinstance(contrast, str):
        weights = _formula_weights(contrast, classes)
    else:
        weights = np.zeros(len(classes))
        pair = zip(contrast, (1, -1), strict=True) if len(contrast) == 2 else ()
        for name, weight in contrast.items() if isinstance(contrast, Mapping) else pair:
            check_choice("class in contrast:", level_name(name), classes)
            weights[classes.index(level_name(name))] += weight
    if not (np.ndim(weights) and np.isfinite(weights).all() and weights.any() and abs(weights.sum()) < 1e-8):
        raise ValueError(
            f"contrast={contrast!r} is not a comparison of the classes {listing(classes)}. Give a formula such as "
            f"'{classes[1]} - {classes[0]}', a pair of classes, or weights by class that add up to 0."
        )
    return weights
