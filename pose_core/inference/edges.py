"""The edges of a region, and the messages that they send."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.inference.budget import Meter
from pose_core.inference.tree import Link, TableLink
from pose_core.kinematics.min_plus import table_minima
from pose_core.loops.terms import LoopTerm, submatrix

_BATCH = 2**19
"""The most pairs that a term is asked about at once."""
_CALL = 30_000
"""The work of a few NumPy calls on small arrays."""


@dataclass
class Edge:
    """Everything between two parts: a tree link from the first to the second, or loop terms.

    `shares` holds, for each of the two parts, the cost that the edge has handed to each of its
    states. The *residual* is the edge's cost less both shares.
    """

    parts: tuple[int, int]
    shares: list[Floats]
    link: Link | None = None
    terms: tuple[LoopTerm, ...] = ()
    table: Floats | None = None
    """The costs of all pairs of the region's states, once these are few."""

    def copy(self) -> "Edge":
        return replace(self, shares=list(self.shares))

    def keep(self, side: int, kept: Ints) -> None:
        self.shares[side] = self.shares[side][kept]
        if self.table is not None:
            self.table = self.table.take(kept, axis=side)

    def floor(self, side: int, sources: Ints, targets: Ints, meter: Meter) -> Floats:
        """Lower bounds on the costs (sources, targets), where the targets are states of `side`."""
        tables = []
        if self.link is not None:
            tables.append((self.link if side else self.link.reverse).table(sources, targets))
        for term in self.terms:
            if term.parts[1] == self.parts[side]:
                tables.append(term.floor(sources, targets))
            else:
                tables.append(term.floor(targets, sources).T)
        meter.work += len(tables) * (_CALL + 2 * len(sources) * len(targets))
        return np.ascontiguousarray(sum(tables[1:], tables[0]))

    def cost(self, side: int, sources: Ints, targets: Ints, meter: Meter) -> Floats:
        """The cost of each pair (sources[k], targets[k])."""
        states = {self.parts[1 - side]: sources, self.parts[side]: targets}
        costs = [term(*(states[part] for part in term.parts)) for term in self.terms]
        if self.link is not None:
            costs.append(self.link(*(states[part] for part in self.parts)))
        meter.work += len(costs) * (_CALL + 50 * len(sources))
        return sum(costs[1:], costs[0])

    @property
    def is_bounded(self) -> bool:
        """Whether `floor` may fall short of the cost."""
        return any(term.lower_bound for term in self.terms)

    def message(self, side: int, sources: Ints, targets: Ints, caps: Floats, meter: Meter) -> Floats:
        """The most that each state of `side` can take, up to `caps`, with no residual below 0."""
        top = self.shares[1 - side].max()
        costs, least = (top - self.shares[1 - side]).astype(np.float32), (caps + top).astype(np.float32)
        meter.work += _CALL + 10 * (len(sources) + len(targets))
        if self.table is not None:
            table_minima(self.table, costs, side == 1, least)
            meter.work += self.table.size // 4
        elif self.link is None or isinstance(self.link, TableLink):
            self._scan(side, sources, costs, targets, least, meter)
        else:
            spring = self.link if side else self.link.reverse
            least = np.minimum(least, spring.send_between(sources, costs, targets, least.max()))
            meter.work += 2 * spring.far_size
        return np.maximum(least - top, self.shares[side])

    def _scan(self, side: int, sources: Ints, costs: Floats, targets: Ints, least: Floats,
              meter: Meter) -> None:  # fmt: skip
        """Try sources from the cheapest up. A target is done when none left could lower it."""
        open_, start, count = np.flatnonzero(least > 0), 0, 1
        order = np.flatnonzero(costs < least.max())
        order = order[np.argsort(costs[order], kind="stable")]
        while start < len(order) and len(open_):
            if meter.exhausted:
                least[open_] = costs[order[start]]
                return
            count = max(1, min(max(4 * count, _CALL // len(open_)), _BATCH // len(open_)))
            rows, found = order[start : start + count], least[open_]
            first, second = sources[rows], targets[open_]
            table = self.floor(side, first, second, meter)
            if self.is_bounded:
                table += costs[rows, None]
                for attempt in range(2):
                    if attempt == 0:
                        i = table.argmin(axis=0)
                        j = np.flatnonzero(table[i, np.arange(len(i))] < found)
                        i = i[j]
                    else:
                        i, j = np.divmod(np.flatnonzero(table < found), len(found))
                    exact = self.cost(side, first[i], second[j], meter) + costs[rows[i]]
                    np.minimum.at(found, j, exact.astype(np.float32))
                    table[i, j] = np.inf
            else:
                table_minima(table, costs[rows], True, found)
            least[open_], start = found, start + count
            if start < len(order):
                open_ = open_[found > costs[order[start]]]
