"""The tree's dynamic program, whose tables both solvers recycle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.jit import kernel
from pose_core.kinematics.grid_spring import GridSpring
from pose_core.kinematics.min_plus import table_minima
from pose_core.loops.terms import submatrix


@dataclass(frozen=True)
class TableLink:
    """A tree edge given as costs (near states, far states). It acts as a `GridSpring` does."""

    costs: Floats

    @cached_property
    def reverse(self) -> "TableLink":
        return TableLink(self.costs.T)

    def __call__(self, near: Ints, far: Ints) -> Floats:
        return self.costs[near, far]

    def table(self, near: Ints, far: Ints) -> Floats:
        if self.costs.flags.c_contiguous:
            return submatrix(self.costs, near, far)
        return submatrix(self.costs.T, far, near).T.copy()

    def send(self, costs: Floats, cap: float = np.inf) -> Floats:
        by_rows = self.costs.flags.c_contiguous
        least = np.full(self.costs.shape[1], cap, np.float32)
        table_minima(self.costs if by_rows else self.costs.T, costs, by_rows, least)
        return least


Link: TypeAlias = GridSpring | TableLink


class Tree:
    """Unaries and the links from each part to its parent, with the tables of the report's eq. 2.

    Tables are flat float32 arrays of energy above `offset`, the sum of the unaries' minima, so
    that a large constant in the unaries costs no precision.
    """

    def __init__(
        self, unaries: Sequence[Floats], parents: Sequence[int], links: dict[int, Link]
    ) -> None:
        self.parents, self.links = parents, links
        self.children = [[c for c, p in enumerate(parents) if p == k] for k in range(len(parents))]
        self.order = [parents.index(-1)]
        """The parts, each after its parent."""
        for part in self.order:
            self.order += self.children[part]
        self.root = self.order[0]
        least = [unary.min() for unary in unaries]
        self.offset = sum(map(float, least))
        self.unaries = [
            (unary.ravel() - (low if low < np.inf else 0)).astype(np.float32, copy=False)
            for unary, low in zip(unaries, least, strict=True)
        ]

    @cached_property
    def _upward(self) -> tuple[list[Floats], dict[int, Floats]]:
        inside, messages = list(self.unaries), {}
        for part in reversed(self.order[1:]):
            messages[part] = self.links[part].send(inside[part])
            inside[self.parents[part]] = inside[self.parents[part]] + messages[part]
        return inside, messages

    @property
    def inside(self) -> list[Floats]:
        """For each state of each part, the least energy of the part with its descendants."""
        return self._upward[0]

    @property
    def messages(self) -> dict[int, Floats]:
        """For each part, the least energy of its branch given each state of its parent."""
        return self._upward[1]

    @cached_property
    def minimum(self) -> float:
        return float(self.inside[self.root].min())

    @cached_property
    def best_pose(self) -> Ints:
        """The tree's optimum. Back pointers are recomputed for the one path that needs them."""
        pose = np.zeros(len(self.parents), np.int64)
        pose[self.root] = self.inside[self.root].argmin()
        for part in self.order[1:]:
            parent, inside = pose[self.parents[part]][None], self.inside[part]
            states = np.flatnonzero(inside <= self.messages[part][parent[0]])
            springs = self.links[part].reverse.table(parent, states)[0]
            pose[part] = states[(inside[states] + springs).argmin()]
        return pose

    def min_marginals(self, cap: float = np.inf) -> list[Floats]:
        """For each state, the least energy of a pose that uses it. Exact where below `cap`."""
        marginals = list(self.inside)
        for part in self.order[1:]:
            outside = without(marginals[self.parents[part]], self.messages[part])
            downward = self.links[part].reverse.send(outside, cap - self.inside[part].min())
            marginals[part] = np.add(downward, self.inside[part], out=downward)
        return marginals


@kernel
def without(total: Floats, share: Floats) -> Floats:
    """The difference, which stays infinite where the total is."""
    out = np.empty_like(total)
    for k in range(len(out)):
        out[k] = total[k] - share[k] if total[k] < np.inf else np.float32(np.inf)
    return out
