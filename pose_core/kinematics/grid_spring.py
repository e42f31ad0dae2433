"""A spring between two grids of states: the one definition of its discrete cost."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.errors import InputError
from pose_core.kinematics.min_plus import spread
from pose_core.kinematics.springs import Spring
from pose_core.states import StateGrid, to_image_frame


@dataclass(frozen=True)
class End:
    """Where each state of a part holds the spring, in whole cells along the spring's axes.

    That is the state's cell on the *turned* grid plus its layer's shift. Only a spring whose axes
    are not the image's turns the grid, and then up to a few cells land on one.
    """

    cells: Ints
    """(height, width, 2): the (y, x) of each cell on the turned grid."""
    owners: Ints
    """(turned height, turned width, a few): the flat cells that land on each, then -1."""
    shifts: Ints
    """(scales, angles, 2)"""
    turned: bool

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the turned states."""
        return *self.shifts.shape[:2], *self.owners.shape[:2]

    def locate(self, states: Ints) -> tuple[Ints, Ints, Ints]:
        """The scale, the angle and the (y, x) of each state's end."""
        scale, angle, y, x = np.unravel_index(states, self.shifts.shape[:2] + self.cells.shape[:2])
        return scale, angle, self.cells[y, x] + self.shifts[scale, angle]

    def turn(self, values: Floats, merge: np.ufunc = np.minimum, empty: float = np.inf) -> Floats:
        """Lay flat values on the turned grid, merging those that land together."""
        if not self.turned:
            return values.reshape(self.shape)
        layers = values.reshape(*self.shape[:2], -1)
        padded = np.pad(layers, [(0, 0), (0, 0), (0, 1)], constant_values=empty)
        return merge.reduce(padded.take(np.moveaxis(self.owners, -1, 0), axis=-1), axis=2)

    def turn_back(self, values: Floats) -> Floats:
        """Read each state's value off the turned grid."""
        if self.turned:
            values = values.reshape(*self.shape[:2], -1).take(self.cells @ (self.shape[3], 1), -1)
        return values.ravel()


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

    @cached_property
    def reverse(self) -> "GridSpring":
        costs = self.angle_costs.T.copy(), self.scale_costs.T.copy()
        return GridSpring(self.far, self.near, *costs, self.stiffness)

    def __call__(self, near: Ints, far: Ints) -> Floats:
        """The cost between states, which broadcast."""
        (scale, angle, at), (far_scale, far_angle, far_at) = (
            self.near.locate(near),
            self.far.locate(far),
        )
        stretch = (at - far_at) ** 2 @ self.stiffness
        return stretch + self.scale_costs[scale, far_scale] + self.angle_costs[angle, far_angle]

    def send(self, costs: Floats, cap: float = np.inf) -> Floats:
        """For every far state, the least of a near state's cost plus the spring's, up to `cap`."""
        message = spread(
            self.near.turn(costs), self.near.shifts, self.far.shifts, *self.far.shape[2:],
            self.angle_costs, self.scale_costs, self.stiffness, float(cap),
        )  # fmt: skip
        return self.far.turn_back(message)


@lru_cache(maxsize=64)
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
    )


def _place_end(
    spring: Spring, grid: StateGrid, joint: tuple[float, float], offset: tuple[float, float]
) -> End:
    cells, owners, origin = _turn_grid(grid.height, grid.width, spring.rotation)
    layers = grid.placements(np.arange(0, grid.size, grid.height * grid.width))
    ends = (to_image_frame(layers, np.array(joint)) + offset) / grid.step
    shifts = _along_axes(ends, spring.rotation) + origin
    return End(cells, owners, shifts.reshape(*grid.shape[:2], 2), spring.rotation != 0)


def _along_axes(xy: Floats, rotation: float) -> Ints:
    turned = (xy @ (1, 1j)) * np.exp(-1j * rotation)
    return np.rint(np.stack([turned.imag, turned.real], axis=-1)).astype(np.int64)


@lru_cache(maxsize=32)
def _turn_grid(height: int, width: int, rotation: float) -> tuple[Ints, Ints, Ints]:
    """An end's `cells` and `owners`, and what was taken off the cells to start them at 0."""
    cells = _along_axes(np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1), rotation)
    origin = cells.min(axis=(0, 1))
    cells -= origin
    shape = cells.max(axis=(0, 1)) + 1
    landing, waiting, owners = (cells @ (shape[1], 1)).ravel(), np.arange(height * width), []
    while len(waiting):
        owners.append(np.full(shape.prod(), -1))
        owners[-1][landing[waiting]] = waiting
        waiting = waiting[owners[-1][landing[waiting]] != waiting]
    return cells, np.stack(owners, axis=-1).reshape(*shape, -1), origin
