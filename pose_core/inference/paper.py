"""Tian and Sclaroff's branch and bound (Algorithms 1 and 2) on the tree's recycled tables.

A region fixes the first parts of the tree's order, gives the next a range of its *list*, and
leaves the rest free. Its bound is its best tree energy. A list holds a part's states given its
parent's (equation 16), less those that the upper bound has already ruled out.

Ranges arise only by halving, so a tournament over each list, built in linear time, answers every
range minimum query in O(1). The compiled loop hands back to Python for a list that it lacks, and
to have a batch of poses priced, so that a loop term can be any vectorised function.
"""

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.inference.budget import SLACK, Meter
from pose_core.inference.problem import Problem
from pose_core.jit import kernel

_RANGE = np.dtype([("length", np.int32), ("state", np.int32), ("excess", np.float32)])
"""A range of a list with its best state. Its first half comes next, then its second."""
_ENTRY = np.dtype([("bound", np.float64), ("region", np.int64)])
_DEPTH, _AT = -2, -1
"""A region is a row: its best pose, then which part is being split and at which range."""

_BATCH = 2**14
_SPLIT, _POSE, _LIST = 10, 100, 30_000
"""The work of a split, of pricing one term of a pose, and of starting a list."""


def search_paper(problem: Problem, meter: Meter) -> tuple[Ints, float]:
    """The best pose found, and a lower bound above the tree's offset."""
    tree, pose = problem.tree, problem.tree.best_pose
    upper = problem.energy(pose) - tree.offset
    meter.nodes = 1
    if upper - SLACK <= tree.minimum:
        return pose, tree.minimum
    lists = _Lists(problem, upper, meter)
    regions = np.array([[*pose, 0, 0]], np.int32)
    queue, energies = np.array([(tree.minimum, 0)], _ENTRY), np.array([tree.minimum])
    made = priced = queued = 1
    order, parents = np.array(tree.order), np.array(tree.parents)
    while not meter.exhausted:
        if made == len(regions):
            size = made + max(made // 2, 64)
            if not meter.fits(lists.ranges.nbytes + 2 * size * (regions[0].nbytes + 24)):
                break
            regions, queue, energies = (_grown(a, size) for a in (regions, queue, energies))
        limit = min(priced + _BATCH, len(regions))
        made, queued, splits, part, state = _advance(
            order, parents, lists.starts, lists.slots, lists.ranges,
            regions, energies, made, limit, queue, queued, upper - SLACK,
        )  # fmt: skip
        meter.nodes, meter.work = meter.nodes + 2 * splits, meter.work + _SPLIT * splits
        if part >= 0:
            if not lists.add(part, state, upper, 2 * (regions.nbytes + 24 * len(regions))):
                break
            if made - priced <= priced // 8:
                continue
        if made > priced:
            poses = regions[priced:made, :_DEPTH].T.astype(np.int64, order="C")
            costs = energies[priced:made] + sum(t(*poses[list(t.parts)]) for t in problem.loops)
            meter.work += len(problem.loops) * (_LIST + _POSE * (made - priced))
            if costs.min() < upper:
                pose, upper = poses[:, costs.argmin()], costs.min()
            priced = made
        if not queued or queue[0]["bound"] >= upper - SLACK:
            break
    pending = [*queue["bound"][: min(queued, 1)], energies[priced:made].min(initial=np.inf)]
    return pose, min(upper - SLACK, *pending)


class _Lists:
    """The tournaments built so far. `slots[starts[part] + parent's state]` finds one; 0 is none."""

    def __init__(self, problem: Problem, upper: float, meter: Meter) -> None:
        self._tree, self._meter = problem.tree, meter
        self._marginals = problem.tree.min_marginals(upper)
        self._states = [np.flatnonzero(table < upper) for table in self._marginals]
        self._inside = [t[s] for t, s in zip(problem.tree.inside, self._states, strict=True)]
        sizes = [problem.grids[parent].size if parent >= 0 else 1 for parent in problem.parents]
        self.starts, self.slots = np.cumsum([0, *sizes]), np.zeros(sum(sizes), np.int32)
        self.ranges, self._used = np.empty(1, _RANGE), 1

    def add(self, part: int, parent_state: int, upper: float, other_bytes: int) -> bool:
        """Build one list, unless there is no memory for it."""
        tree, states, costs = self._tree, self._states[part], self._inside[part]
        if part == tree.root:
            least = reached = tree.minimum
        else:
            costs = costs + tree.links[part].reverse.table(np.array([parent_state]), states)[0]
            least = tree.messages[part][parent_state]
            reached = self._marginals[tree.parents[part]][parent_state]
        kept = np.flatnonzero(costs <= max(least + upper - reached, costs.min()))
        end = self._used + 2 * len(kept) - 1
        if end > len(self.ranges):
            if not self._meter.fits(other_bytes + 3 * end * _RANGE.itemsize) or end > 2**30:
                return False
            self.ranges = _grown(self.ranges, 2 * end)
        excess = np.maximum(costs[kept] - np.float32(least), 0)
        _hold_tournament(states[kept], excess, self.ranges[self._used : end])
        self.slots[self.starts[part] + parent_state], self._used = self._used, end
        self._meter.work += _LIST + 8 * len(states)
        return True


def _grown(array: np.ndarray, size: int) -> np.ndarray:
    larger = np.empty((size, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _halves(ranges: np.ndarray, at: int) -> tuple[int, int]:
    return at + 1, at + 2 * (ranges[at].length // 2)


@kernel
def _hold_tournament(states: Ints, excess: Floats, ranges: np.ndarray) -> None:
    ranges[0].length, taken = len(states), 0
    for at in range(len(ranges)):
        size = ranges[at].length
        if size == 1:
            ranges[at].state, ranges[at].excess = states[taken], excess[taken]
            taken += 1
        else:
            first, second = _halves(ranges, at)
            ranges[first].length, ranges[second].length = size // 2, size - size // 2
    for at in range(len(ranges) - 1, -1, -1):
        if ranges[at].length > 1:
            first, second = _halves(ranges, at)
            winner = ranges[first if ranges[first].excess <= ranges[second].excess else second]
            ranges[at].state, ranges[at].excess = winner.state, winner.excess


@kernel
def _advance(order: Ints, parents: Ints, starts: Ints, slots: Ints, ranges: np.ndarray,
             regions: Ints, energies: Floats, made: int, limit: int, queue: np.ndarray,
             queued: int, cutoff: float) -> tuple[int, int, int, int, int]:  # fmt: skip
    """Split the region with the least bound, again and again, until `limit` regions are made.

    Returns the regions made and queued, the splits, and the part and parent's state of a list
    that is lacking, or -1.
    """
    splits = 0
    while queued and made < limit and queue[0].bound < cutoff:
        region, other = regions[queue[0].region], regions[made]
        if region[_DEPTH] == len(order):  # one pose, whose full energy the upper bound has seen
            queued -= 1
            _sift_down(queue, queued)
            continue
        part = order[region[_DEPTH]]
        if not region[_AT]:
            given = region[parents[part]] if region[_DEPTH] else 0
            region[_AT] = slots[starts[part] + given]
            if not region[_AT]:
                return made, queued, splits, part, given
        if ranges[region[_AT]].length == 1:
            region[_DEPTH], region[_AT] = region[_DEPTH] + 1, 0
            continue
        same, changed = _halves(ranges, region[_AT])
        if ranges[changed].state == ranges[region[_AT]].state:
            same, changed = changed, same
        bound = queue[0].bound + (ranges[changed].excess - ranges[same].excess)
        if bound < cutoff:
            for k in range(len(region)):
                other[k] = region[k]
            other[part], other[_AT] = ranges[changed].state, changed
            for depth in range(region[_DEPTH] + 1, len(order)):
                child = order[depth]
                given = other[parents[child]]
                if given != region[parents[child]]:
                    at = slots[starts[child] + given]
                    if not at:
                        return made, queued, splits, child, given
                    other[child] = ranges[at].state
            energies[made] = bound
            _sift_up(queue, queued, bound, made)
            made, queued = made + 1, queued + 1
        region[_AT], splits = same, splits + 1
    return made, queued, splits, -1, -1


@kernel
def _sift_up(heap: np.ndarray, at: int, bound: float, region: int) -> None:
    while at and heap[(at - 1) // 2].bound > bound:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at].bound, heap[at].region = bound, region


@kernel
def _sift_down(heap: np.ndarray, size: int) -> None:
    """Drop the top of the heap, and find a place for the entry at `size`."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1].bound < heap[child].bound:
            child += 1
        heap[at], at = heap[child], child
    _sift_up(heap, at, heap[size].bound, heap[size].region)
