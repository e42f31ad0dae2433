"""Batches of partial poses, and the kernels with which the block search makes and thins them."""

from typing import NamedTuple

import numpy as np

from pose_core.arrays import Bools, Floats, Ints
from pose_core.inference.links import Shortlists
from pose_core.jit import kernel

_BATCH = 2**15
_MARGIN = 1e-12
"""Shares of a limit must not add up, by rounding, to less than it."""


class Questions(NamedTuple):
    """Distinct entries of a block's memo with their limits, grouped by their parent's state."""

    entries: Ints
    limits: Floats
    groups: Ints
    """For each entry, an index into the two arrays below."""
    parent_states: Ints
    reaches: Floats
    """The highest limit in each group."""


class Rows(NamedTuple):
    """Contexts, each extended by one state of the block's first part."""

    states: Ints
    """(rows, context's parts + 1)"""
    entries: Ints
    costs: Floats
    """A lower bound, which grows until it is the row's least cost."""
    limits: Floats

    def pairs(self, i: int, j: int) -> tuple[Ints, Ints]:
        return self.states[:, i].astype(np.int64), self.states[:, j].astype(np.int64)

    def plus(self, costs: Floats) -> "Rows":
        """The rows that stay under their limits with these costs added. Works in place."""
        count = _add_and_thin(*self, costs)
        return Rows._make([field[:count] for field in self])


def ask(entries: Ints, limits: Floats, parent_states: Ints) -> Questions:
    """Merge repeated entries, which take their highest limit."""
    order = np.argsort(parent_states << 32 | entries)
    return Questions(*_merge(order, entries, limits, parent_states))


def extend(
    questions: Questions,
    lists: Shortlists,
    first_group: int,
    contexts: Ints,
    upper: Floats,
    cursor: tuple[int, int],
) -> tuple[Rows, tuple[int, int]]:
    """The next batch of rows whose excess is under their limit and their entry's `upper` bound.

    The cursor is a question and a place in its list. The one returned is where to go on.
    """
    *rows, question, place = _extend(
        *questions[:3], *lists[:3], first_group, contexts, upper, *cursor, _BATCH
    )
    return Rows._make(rows), (question, place)


@kernel
def share(
    costs: Floats, limits: Floats, lower: Floats, unsolved: Bools, block: int
) -> tuple[Ints, Floats]:
    """The rows that still need to know about a block, and the limit that each gives it.

    `lower` and `unsolved` are (blocks, rows). What a row has left is split evenly between this
    block and the unsolved ones after it.
    """
    asking, shares, count = np.empty(len(costs), np.int64), np.empty(len(costs)), 0
    for k in range(len(costs)):
        left, sharing = limits[k] - costs[k], 0
        for b in range(len(lower)):
            left, sharing = left - lower[b, k], sharing + (unsolved[b, k] and b >= block)
        if unsolved[block, k] and left > _MARGIN * limits[k]:
            asking[count], shares[count] = k, lower[block, k] + left / sharing
            count += 1
    return asking[:count], shares[:count]


@kernel
def record(states: Ints, entries: Ints, costs: Floats, upper: Floats, choices: Ints) -> None:
    """Keep each entry's best row. Of equals, the first stays."""
    for k in range(len(entries)):
        if costs[k] < upper[entries[k]]:
            upper[entries[k]], choices[entries[k]] = costs[k], states[k, -1]


@kernel
def _merge(
    order: Ints, entries: Ints, limits: Floats, parent_states: Ints
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    distinct, groups, parents = np.empty((3, len(order)), np.int64)
    highest, reaches = np.zeros((2, len(order)))
    n = m = -1
    for k in order:
        n += n < 0 or entries[k] != distinct[n]
        m += m < 0 or parent_states[k] != parents[m]
        distinct[n], highest[n], groups[n] = entries[k], max(highest[n], limits[k]), m
        parents[m], reaches[m] = parent_states[k], max(reaches[m], limits[k])
    return distinct[: n + 1], highest[: n + 1], groups[: n + 1], parents[: m + 1], reaches[: m + 1]


@kernel
def _extend(entries: Ints, limits: Floats, groups: Ints, starts: Ints, states: Ints,
            excess: Floats, first_group: int, contexts: Ints, upper: Floats, question: int,
            place: int, batch: int) -> tuple[Ints, Ints, Floats, Floats, int, int]:  # fmt: skip
    width = contexts.shape[1]
    rows, owners = np.empty((batch, width + 1), np.int32), np.empty(batch, np.int64)
    costs, caps, count = np.empty(batch), np.empty(batch), 0
    while question < len(entries) and groups[question] - first_group < len(starts) - 1:
        entry, group = entries[question], groups[question] - first_group
        limit = min(limits[question], upper[entry])
        for k in range(starts[group] + place, starts[group + 1]):
            if excess[k] >= limit:
                break
            if count == batch:
                return rows, owners, costs, caps, question, k - starts[group]
            for j in range(width):
                rows[count, j] = contexts[entry, j]
            rows[count, width], owners[count] = states[k], entry
            costs[count], caps[count], count = excess[k], limit, count + 1
        question, place = question + 1, 0
    return rows[:count], owners[:count], costs[:count], caps[:count], question, 0


@kernel
def _add_and_thin(states: Ints, entries: Ints, costs: Floats, limits: Floats, added: Floats) -> int:
    count = 0
    for k in range(len(added)):
        if costs[k] + added[k] < limits[k]:
            for j in range(states.shape[1]):
                states[count, j] = states[k, j]
            entries[count], costs[count], limits[count] = entries[k], costs[k] + added[k], limits[k]
            count += 1
    return count
