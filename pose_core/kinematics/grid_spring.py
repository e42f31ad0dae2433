"""A spring between two grids of states: the one definition of its discrete cost."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError
from pose_core.jit import kernel
from pose_core.kinematics.min_plus import spread
from pose_core.kinematics.springs import Spring
from pose_core.states import StateGrid, to_image_frame


class End(NamedTuple):
    """Where each state of a part holds the spring, in whole cells along the spring's axes."""

    cells: Ints
    """(height, width, 2): the (y, x) of each cell of the grid, turned to those axes."""
    shifts: Ints
    """(scales, angles, 2): what each layer adds to it."""

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.shifts.shape[:2], *self.cells.shape[:2]

    def locate(self, states: Ints) -> Ints:
        """The (scale, angle, y, x) of each state's end: an array (4, states)."""
        return _locate(self.cells, self.shifts, states)


@dataclass(frozen=True)
class GridSpring:
    """A spring seen from its `near` part towards its `far` one. States are flat indices."""

    near: End
    far: End
    angle_costs: Floats
    """(near angles, far angles)"""
    scale_costs: Floats
    stiffness: Floats
    """The cost of a stretch of one cell along (y, x)."""
    rotated: bool

    @cached_property
    def reverse(self) -> "GridSpring":
        costs = self.angle_costs.T.copy(), self.scale_costs.T.copy()
        return GridSpring(self.far, self.near, *costs, self.stiffness, self.rotated)

    def __call__(self, near: Ints, far: Ints) -> Floats:
        """The cost of each pair (near[k], far[k])."""
        a, b = self.near.locate(near), self.far.locate(far)
        stretch = self.stiffness @ (a[2:] - b[2:]) ** 2
        return stretch + self.scale_costs[a[0], b[0]] + self.angle_costs[a[1], b[1]]

    def table(self, near: Ints, far: Ints) -> Floats:
        """The costs (near, far) of all pairs."""
        ends = self.near.locate(near), self.far.locate(far)
        return _table(*ends, self.angle_costs, self.scale_costs, self.stiffness)

    def send(self, costs: Floats, cap: float = np.inf) -> Floats:
        """For every far state, the least of a near state's cost plus the spring's, up to `cap`."""
        if self.rotated:
            return self.send_between(np.arange(costs.size), costs, np.arange(self.far_size), cap)
        grid = costs.reshape(self.near.shape)
        return self._spread(grid, self.near.shifts, self.far.shifts, self.far.shape, cap).ravel()

    def send_between(self, near: Ints, costs: Floats, far: Ints, cap: float) -> Floats:
        """The same from some near states to some far ones, in the boxes that hold their ends."""
        sources, targets = self.near.locate(near), self.far.locate(far)
        (start, shape), (far_start, far_shape) = box(sources, self.near), box(targets, self.far)
        grid = np.full(shape, np.inf, np.float32)
        _scatter_minimum(grid, sources, start, costs)
        shifts = np.full_like(self.near.shifts, start), np.full_like(self.far.shifts, far_start)
        return gather(self._spread(grid, *shifts, far_shape, cap), targets, far_start)

    @property
    def far_size(self) -> int:
        return int(np.prod(self.far.shape))

    def _spread(
        self, grid: Floats, shifts: Ints, far_shifts: Ints, far_shape: tuple[int, ...], cap: float
    ) -> Floats:
        costs = self.angle_costs, self.scale_costs, self.stiffness
        return spread(grid, shifts, far_shifts, *far_shape[2:], *costs, float(cap))


@lru_cache(maxsize=256)
def place_spring(spring: Spring, parent: StateGrid, child: StateGrid) -> GridSpring:
    """The spring from child to parent, with its ends rounded to whole cells.

    A child with one angle is a point and pays no angle cost, and two parts with one scale each
    pay no scale cost.
    """
    if parent.step != child.step:
        raise InputError("a spring joins grids with different steps: give both parts the same step")
    angles = [np.arange(grid.angles) * (2 * np.pi / grid.angles) for grid in (child, parent)]
    angle_costs = spring.angle_cost(np.subtract.outer(*angles)) * (child.angles > 1)
    scale_costs = spring.scale_cost(np.divide.outer(child.scales, parent.scales))
    return GridSpring(
        near=_place_end(spring, child, spring.child_joint, (0, 0)),
        far=_place_end(spring, parent, spring.parent_joint, spring.offset),
        angle_costs=angle_costs.astype(np.float32),
        scale_costs=scale_costs.astype(np.float32) * (scale_costs.size > 1),
        stiffness=spring.position_weight * 0.5 * (parent.step / np.array(spring.sigma[::-1])) ** 2,
        rotated=spring.rotation != 0,
    )


def _place_end(
    spring: Spring, grid: StateGrid, joint: tuple[float, float], offset: tuple[float, float]
) -> End:
    def rounded(xy: Floats) -> Ints:
        return np.rint(xy @ spring.axes)[..., ::-1].astype(np.int64)

    layers = grid.placements(np.arange(0, grid.size, grid.height * grid.width))
    shifts = (to_image_frame(layers, np.array(joint)) + offset) / grid.step
    cells = np.stack(np.meshgrid(np.arange(grid.width), np.arange(grid.height)), axis=-1)
    return End(rounded(cells).copy(), rounded(shifts).reshape(*grid.shape[:2], 2).copy())


def box(ends: Ints, end: End) -> tuple[Ints, tuple[int, ...]]:
    """The first (y, x) and the shape of the smallest grid that holds these located ends."""
    start = ends[2:].min(axis=1)
    return start, (*end.shape[:2], *(ends[2:].max(axis=1) + 1 - start).tolist())


@kernel
def gather(grid: Floats, ends: Ints, start: Ints) -> Floats:
    out = np.empty(ends.shape[1], grid.dtype)
    for k in range(len(out)):
        out[k] = grid[ends[0, k], ends[1, k], ends[2, k] - start[0], ends[3, k] - start[1]]
    return out


@kernel
def _scatter_minimum(grid: Floats, ends: Ints, start: Ints, costs: Floats) -> None:
    for k in range(len(costs)):
        at = ends[0, k], ends[1, k], ends[2, k] - start[0], ends[3, k] - start[1]
        grid[at] = min(grid[at], costs[k])


@kernel
def _locate(cells: Ints, shifts: Ints, states: Ints) -> Ints:
    angles, plane = np.uint32(shifts.shape[1]), np.uint32(cells.size // 2)
    flat_cells, flat_shifts = cells.reshape(-1, 2), shifts.reshape(-1, 2)
    ends = np.empty((4, len(states)), np.int32)
    for k in range(len(states)):
        layer, cell = divmod(np.uint32(states[k]), plane)
        ends[0, k], ends[1, k] = divmod(layer, angles)
        ends[2, k] = flat_cells[cell, 0] + flat_shifts[layer, 0]
        ends[3, k] = flat_cells[cell, 1] + flat_shifts[layer, 1]
    return ends


@kernel
def _table(
    near: Ints, far: Ints, angle_costs: Floats, scale_costs: Floats, stiffness: Floats
) -> Floats:
    count = far.shape[1]
    out, turning = np.empty((near.shape[1], count), np.float32), np.empty(count, np.float32)
    along_y, along_x = np.float32(stiffness[0]), np.float32(stiffness[1])
    for i in range(len(out)):
        scale, angle, y, x = near[0, i], near[1, i], near[2, i], near[3, i]
        if i == 0 or scale != near[0, i - 1] or angle != near[1, i - 1]:
            for j in range(count):
                turning[j] = scale_costs[scale, far[0, j]] + angle_costs[angle, far[1, j]]
        for j in range(count):
            dy, dx = np.float32(np.int32(far[2, j] - y)), np.float32(np.int32(far[3, j] - x))
            out[i, j] = turning[j] + along_y * dy * dy + along_x * dx * dx
    return out
