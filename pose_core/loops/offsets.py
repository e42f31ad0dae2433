"""Loop terms that depend only on two parts' scales, their angles and the offset between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError
from pose_core.jit import kernel
from pose_core.loops.terms import LoopTerm
from pose_core.states import StateGrid


def offset_term(
    name: str, grids: Sequence[StateGrid], i: int, j: int, costs: Floats, weight: float = 1.0
) -> LoopTerm:
    """A term that is looked up in `costs` (scales of i, angles of i, scales of j, angles of j, y, x).

    The last two axes have odd lengths and hold the offset of j's centre from i's in cells, 0 in
    the middle; beyond them the nearest entry applies. The first four repeat if they are shorter
    than the grids'. So any axis can have length 1, and half the angles describe a symmetric part.
    """
    if costs.ndim != 6 or not costs.size or not costs.shape[4] % 2 == costs.shape[5] % 2 == 1:
        raise InputError(f"term {name!r} needs six axes, the last two odd; found {costs.shape}")
    if grids[i].step != grids[j].step:
        raise InputError(f"term {name!r} joins grids with different steps: give both the same")
    cost = OffsetCost(grids[i], grids[j], np.ascontiguousarray(costs, np.float32))
    return LoopTerm(name, (i, j), cost, weight)


@dataclass(frozen=True)
class OffsetCost:
    first: StateGrid
    second: StateGrid
    costs: Floats

    def __call__(self, first: Ints, second: Ints) -> Floats:
        return _pairs(self.costs, *self._locate(first, second))

    def table(self, first: Ints, second: Ints) -> Floats:
        return _table(self.costs, *self._locate(first, second))

    def _locate(self, first: Ints, second: Ints) -> tuple[Ints, Ints]:
        shape, steps = self.costs.shape, [stride // 4 for stride in self.costs.strides]
        return (
            _locate(first, self.first.shape, shape[0], shape[1], steps[0], steps[1]),
            _locate(second, self.second.shape, shape[2], shape[3], steps[2], steps[3]),
        )


@kernel
def _locate(states: Ints, shape: tuple[int, int, int, int], scales: int, angles: int,
            scale_step: int, angle_step: int) -> Ints:  # fmt: skip
    """Rows of: each state's share of the flat index into the costs, its y and its x."""
    out = np.empty((3, len(states)), np.int32)
    layers = np.arange(shape[0] * shape[1])
    starts = layers // shape[1] % scales * scale_step + layers % shape[1] % angles * angle_step
    for k in range(len(states)):
        layer, cell = divmod(np.uint32(states[k]), np.uint32(shape[2] * shape[3]))
        out[0, k] = starts[layer]
        out[1, k], out[2, k] = divmod(cell, np.uint32(shape[3]))
    return out


@kernel
def _index(first: Ints, i: int, second: Ints, j: int, rows: int, columns: int) -> np.uint32:
    y = min(max(np.int32(second[1, j] - first[1, i] + rows // 2), np.int32(0)), np.int32(rows - 1))
    x = np.int32(second[2, j] - first[2, i] + columns // 2)
    x = min(max(x, np.int32(0)), np.int32(columns - 1))
    return np.uint32(first[0, i] + second[0, j] + y * columns + x)


@kernel
def _pairs(costs: Floats, first: Ints, second: Ints) -> Floats:
    out, flat = np.empty(first.shape[1], np.float32), costs.ravel()
    for k in range(len(out)):
        out[k] = flat[_index(first, k, second, k, costs.shape[4], costs.shape[5])]
    return out


@kernel
def _table(costs: Floats, first: Ints, second: Ints) -> Floats:
    out, flat = np.empty((first.shape[1], second.shape[1]), np.float32), costs.ravel()
    indices = np.empty(second.shape[1], np.uint32)  # kept apart so that their loop vectorises
    for i in range(len(out)):
        for j in range(len(indices)):
            indices[j] = _index(first, i, second, j, costs.shape[4], costs.shape[5])
        for j in range(len(indices)):
            out[i, j] = flat[indices[j]]
    return out
