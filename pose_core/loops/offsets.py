"""Loop terms that depend only on two parts' scales, their angles and the offset between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError
from pose_core.jit import kernel
from pose_core.loops.terms import LoopTerm
from pose_core.states import StateGrid


def offset_term(
    name: str, grids: Sequence[StateGrid], i: int, j: int, costs: Floats, weight: float = 1.0
) -> LoopTerm:
    """A term looked up in `costs` (scales of i, angles of i, scales of j, angles of j, y, x).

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
        grids = self.first.shape[2:], self.second.shape[2:]
        return _look_up(self.costs, *self._layers, *grids, first, second)

    @cached_property
    def _layers(self) -> list[Ints]:
        """For each of the two parts, each layer's share of a flat index into the costs."""
        shares = []
        for grid, axes in (self.first, np.s_[:2]), (self.second, np.s_[2:4]):
            layers = np.indices(grid.shape[:2]).reshape(2, -1).T % self.costs.shape[axes]
            shares.append(layers @ self.costs.strides[axes] // self.costs.itemsize)
        return shares


@kernel
def _split(state: int, grid: tuple[int, int]) -> tuple[int, int, int]:
    """A state's layer, y and x. Unsigned 32-bit division is the fastest."""
    state, plane, width = np.uint32(state), np.uint32(grid[0] * grid[1]), np.uint32(grid[1])
    cell = np.uint32(state % plane)
    return np.intp(state // plane), np.intp(cell // width), np.intp(cell % width)


@kernel
def _look_up(costs: Floats, first_layers: Ints, second_layers: Ints, first_grid: tuple[int, int],
             second_grid: tuple[int, int], first: Ints, second: Ints) -> Floats:  # fmt: skip
    out, flat = np.empty(len(first)), costs.ravel()
    rows, columns = costs.shape[4:]
    for k in range(len(out)):
        a, b = _split(first[k], first_grid), _split(second[k], second_grid)
        y = min(max(b[1] - a[1] + rows // 2, 0), rows - 1)
        x = min(max(b[2] - a[2] + columns // 2, 0), columns - 1)
        out[k] = flat[first_layers[a[0]] + second_layers[b[0]] + y * columns + x]
    return out
