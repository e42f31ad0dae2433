"""Compiling the kernels ahead of time."""

import numpy as np

from pose_core.inference.problem import Problem
from pose_core.inference.solve import solve
from pose_core.kinematics import Spring
from pose_core.loops import evidence_scaling, region_covariance
from pose_core.states import StateGrid


def compile_inference(*, solver="blocks", covariance: bool = True) -> None:
    """Fill numba's cache by solving a small problem, so that workers need not each compile."""
    random = np.random.default_rng(0)
    grids = [StateGrid(8, 8, angles=8, length=6, breadth=4)] * 3
    loops = [evidence_scaling(grids, 1, 2, weight=8)]
    if covariance:
        loops.append(region_covariance(random.integers(256, size=(8, 8, 3), dtype="u1"), grids, 1, 2))
    unaries = [random.random(grids[0].shape, np.float32)] * 3
    solve(Problem(grids, unaries, (-1, 0, 0), (None, Spring(), Spring()), loops), solver)
