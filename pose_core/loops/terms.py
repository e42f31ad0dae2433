"""Costs between two parts that the tree leaves out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError

PairCost: TypeAlias = Callable[[Ints, Ints], Floats]
"""The cost of each pair of states, given as two arrays of flat indices of one length."""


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
        return self._weigh(self.cost(first, second), first.shape)

    def floor(self, first: Ints, second: Ints) -> Floats:
        """The same of the lower bound, or of the cost where there is none."""
        return self._weigh((self.lower_bound or self.cost)(first, second), first.shape)

    def above_floor(self, first: Ints, second: Ints) -> Floats:
        """What the cost adds to the floor. A bound found to be false is an error."""
        cost, floor = self(first, second), self.floor(first, second)
        if (floor > cost * (1 + 1e-6) + 1e-6 * self.weight).any():
            raise InputError(f"term {self.name!r} has a lower bound above its cost: lower it")
        return np.subtract(cost, floor, out=np.zeros(len(cost)), where=cost > floor)

    def _weigh(self, costs: Floats, shape: tuple[int, ...]) -> Floats:
        costs = np.asarray(costs, np.float64)
        if costs.shape != shape:
            raise InputError(
                f"term {self.name!r} returned shape {costs.shape} for pairs of shape {shape}: "
                "return one cost for each pair"
            )
        if not (least := costs.min(initial=0)) >= 0:
            raise InputError(
                f"term {self.name!r} returned {least}: a cost must be a number of 0 or more"
            )
        return costs * self.weight if self.weight else np.zeros(shape)
