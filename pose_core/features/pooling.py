"""Local averages of maps, for cells and for coarser grids."""

import math

import numpy as np

from pose_core.arrays import RGB, Floats
from pose_core.jit import kernel


def pool(maps: Floats | RGB, radius: float, stride: int = 1) -> Floats:
    """Average maps (height, width, channels) around every `stride`-th cell.

    The weights fall linearly to zero at `radius` cells, and the border repeats outward.
    """
    reach = max(0, math.ceil(radius) - 1)
    taps = 1 - np.abs(np.arange(-reach, reach + 1, dtype=np.float32)) / np.float32(radius)
    taps /= taps.sum()
    maps = np.ascontiguousarray(maps, np.float32)
    for _ in range(2):  # rows, then columns: the inner loop always runs along contiguous memory
        rows = _pool_rows(maps.reshape(len(maps), -1), taps, stride)
        maps = np.ascontiguousarray(rows.reshape(-1, *maps.shape[1:]).swapaxes(0, 1))
    return maps


@kernel
def _pool_rows(rows: Floats, taps: Floats, stride: int) -> Floats:
    height, width = rows.shape
    out = np.zeros(((height + stride - 1) // stride, width), np.float32)
    for i in range(len(out)):
        target = out[i]
        for t in range(len(taps)):
            source = rows[min(max(i * stride + t - len(taps) // 2, 0), height - 1)]
            tap = taps[t]
            for j in range(width):
                target[j] += tap * source[j]
    return out
