"""Costs between two parts that the tree leaves out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError
from pose_core.jit import kernel

PairCost: TypeAlias = Callable[[Ints, Ints], Floats]
"""The cost of each pair of states, given as two arrays of flat indices of one length.

It may also have a method `table(first, second)` that gives all pairs, (first, second), faster.
"""


@dataclass(frozen=True)
class LoopTerm:
    """`weight` times a `cost` between two `parts` that is never negative and may be infinite.

    `lower_bound` is an optional, cheaper function that never exceeds `cost`. The search then asks
    for the cost only of pairs that the bound cannot rule out.
    """

    name: str
    parts: tuple[int, int]
    cost: PairCost
    weight: float = 1.0
    lower_bound: PairCost | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise InputError(f"term {self.name!r} has weight {self.weight}: use 0 or more")

    def __call__(self, first: Ints, second: Ints) -> Floats:
        """The weighted cost of each pair (first[k], second[k]), in float64."""
        return self._weigh(self.cost(first, second), first.shape, np.float64)

    def floor(self, first: Ints, second: Ints) -> Floats:
        """The weighted lower bound, or else the cost, of all pairs: float32 (first, second)."""
        cost, shape = self.lower_bound or self.cost, (len(first), len(second))
        if hasattr(cost, "table"):
            return self._weigh(cost.table(first, second), shape, np.float32)
        costs = cost(np.repeat(first, len(second)), np.tile(second, len(first)))
        return self._weigh(costs, (math.prod(shape),), np.float32).reshape(shape)

    def _weigh(self, costs: Floats, shape: tuple[int, ...], dtype: type) -> Floats:
        if np.shape(costs) != shape:
            raise InputError(
                f"term {self.name!r} returned shape {np.shape(costs)} for pairs of shape {shape}: "
                "return one cost for each pair"
            )
        costs = np.asarray(costs, dtype)
        if not (least := costs.min(initial=0)) >= 0:
            raise InputError(
                f"term {self.name!r} returned {least}: costs must be 0 or more, so add a constant"
            )
        return costs * dtype(self.weight) if self.weight else np.zeros(shape, dtype)


@dataclass(frozen=True)
class CostTable:
    """A pair cost given as an array (first states, second states)."""

    costs: Floats

    def __call__(self, first: Ints, second: Ints) -> Floats:
        return self.costs[first, second]

    def table(self, first: Ints, second: Ints) -> Floats:
        return submatrix(self.costs, first, second)


@kernel
def submatrix(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    """`matrix[np.ix_(rows, columns)]` as float32, several times faster."""
    out = np.empty((len(rows), len(columns)), np.float32)
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uintp(columns[j])]
    return out
