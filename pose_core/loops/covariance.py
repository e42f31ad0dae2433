"""Appearance symmetry: left and right limbs should look alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pose_core.arrays import RGB, Floats, Ints
from pose_core.errors import InputError
from pose_core.jit import kernel
from pose_core.loops.patches import COLUMNS, ROWS, Patches
from pose_core.loops.terms import LoopTerm
from pose_core.states import StateGrid

_CHUNK = 64
"""Pairs worked on side by side. Innermost loops run over them, and so vectorise."""
_SWEEPS = 5


def region_covariance(
    image: RGB, grids: Sequence[StateGrid], i: int, j: int, weight: float = 1.0
) -> LoopTerm:
    """Tian and Sclaroff's equation 20 as an energy: the distance between two parts' covariances.

    That is the root of the summed squared logs of their generalised eigenvalues. Each covariance
    is of (u, v, r, g, b) over the part's pixels, with (u, v) in the part's own frame.
    """
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(
            f"region covariance needs a uint8 image (height, width, 3), not {image.dtype} {image.shape}"
        )
    first, second = Patches(image, grids[i]), Patches(image, grids[j])

    def distance(a: Ints, b: Ints) -> Floats:
        return _distances(first.describe(a), second.describe(b))

    return LoopTerm("region_covariance", (i, j), distance, weight, _TraceBound(first, second))


@dataclass(frozen=True)
class _TraceBound:
    """A lower bound on the distance that costs one dot product.

    With l the logs of the eigenvalues, tr(A/B + B/A) / 2 is the sum of cosh l. As cosh(root s) is
    convex in s, that sum is at most cosh(distance) + 4. The two agree to second order.
    """

    first: Patches
    second: Patches

    def __call__(self, first: Ints, second: Ints) -> Floats:
        a, b = self.first.describe(first), self.second.describe(second)
        return _from_traces((_partner(a) * b).sum(axis=1))

    def table(self, first: Ints, second: Ints) -> Floats:
        a, b = self.first.describe(first), self.second.describe(second)
        return _from_traces(_partner(a) @ b.T if len(a) < len(b) else a @ _partner(b).T)


def _partner(descriptors: Floats) -> Floats:
    """What gives tr(A/B + B/A) / 2 when dotted with another descriptor."""
    halves = np.where(ROWS == COLUMNS, 0.5, 1.0)
    return np.hstack([descriptors[:, 15:] * halves, descriptors[:, :15] * halves])


def _from_traces(traces: Floats) -> Floats:
    growth = _exp_arccosh(traces.ravel()).reshape(traces.shape)
    return np.log(growth, out=growth)


@kernel
def _exp_arccosh(traces: Floats) -> Floats:
    out = np.empty(len(traces), np.float32)
    for k in range(len(out)):
        excess = np.float32(max(traces[k] - 5, 0.0))
        growth = np.float32(1) + excess + np.sqrt(excess * (excess + np.float32(2)))
        out[k] = max(growth * np.float32(1 - 1e-5), np.float32(1))  # rounded down, to stay a bound
    return out


@kernel
def _distances(first: Floats, second: Floats) -> Floats:
    out = np.zeros(len(first))
    a, b, turn = np.empty((5, 5, _CHUNK)), np.empty((5, 5, _CHUNK)), np.empty((2, _CHUNK))
    for start in range(0, len(out), _CHUNK):
        count = min(_CHUNK, len(out) - start)
        for k in range(15):
            i, j = ROWS[k], COLUMNS[k]
            for n in range(count):
                a[i, j, n] = first[start + n, k]
                b[i, j, n] = b[j, i, n] = second[start + n, k]
        _whiten(a, b, count)
        for _ in range(_SWEEPS):
            for p in range(1, 5):
                for q in range(p):
                    _rotate(b, p, q, turn, count)
        for n in range(count):
            for i in range(5):
                out[start + n] += math.log(b[i, i, n]) ** 2
    return np.sqrt(out)


@kernel
def _whiten(a: Floats, b: Floats, count: int) -> None:
    """Apply to b the congruence that turns a into the identity, by symmetric elimination."""
    for p in range(5):
        for i in range(p + 1, 5):
            factor = a[p, i]  # the upper triangle serves as scratch
            for n in range(count):
                factor[n] = a[i, p, n] / a[p, p, n]
            for j in range(p + 1, i + 1):
                _subtract(a[i, j], factor, a[j, p], count)
            for j in range(5):
                _subtract(b[i, j], factor, b[p, j], count)
            for j in range(5):
                _subtract(b[j, i], factor, b[j, p], count)
    for i in range(5):
        for n in range(count):
            a[i, i, n] = 1 / np.sqrt(a[i, i, n])
    for i in range(5):
        for j in range(i + 1):
            for n in range(count):
                b[i, j, n] *= a[i, i, n] * a[j, j, n]


@kernel
def _subtract(values: Floats, factors: Floats, others: Floats, count: int) -> None:
    for n in range(count):
        values[n] -= factors[n] * others[n]


@kernel
def _rotate(b: Floats, p: int, q: int, turn: Floats, count: int) -> None:
    """One of Jacobi's rotations, which clears b[p, q]. Only the lower triangle is kept."""
    pp, qq, pq, cos, sin = b[p, p], b[q, q], b[p, q], turn[0], turn[1]
    for n in range(count):
        half = (qq[n] - pp[n]) / 2
        sin[n] = pq[n] / (half + math.copysign(np.sqrt(half**2 + pq[n] ** 2 + 1e-100), half))
    for n in range(count):
        pp[n], qq[n], pq[n] = pp[n] - sin[n] * pq[n], qq[n] + sin[n] * pq[n], 0.0
    for n in range(count):
        cos[n] = 1 / np.sqrt(1 + sin[n] ** 2)
        sin[n] *= cos[n]
    for r in range(5):
        if r != p and r != q:
            rp, rq = b[max(r, p), min(r, p)], b[max(r, q), min(r, q)]
            for n in range(count):
                rp[n], rq[n] = cos[n] * rp[n] - sin[n] * rq[n], sin[n] * rp[n] + cos[n] * rq[n]
