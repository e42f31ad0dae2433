import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from pose_core.errors import InputError
from pose_core.inference import Problem, marginals, min_marginals, near_optimal

seeds = st.integers(0, 2**20)
WIDE = ((1, 2, 3, 70), (2, 3, 55, 2))
"""Longer than a vector, a block of a banded matrix and a truncated Gaussian."""


def assert_equal_brute_force(case, tolerance):
    energies = case.tree_energies
    for part, (summed, least) in enumerate(
        zip(marginals(case.problem), min_marginals(case.problem), strict=True)
    ):
        others = tuple(axis for axis in range(energies.ndim) if axis != part)
        expected = logsumexp(-energies) - logsumexp(-energies, axis=others)
        assert summed.shape == least.shape == case.problem.grids[part].shape
        np.testing.assert_allclose(summed.ravel(), expected, atol=tolerance, rtol=1e-6)
        np.testing.assert_allclose(least.ravel(), energies.min(others), atol=tolerance, rtol=1e-6)


@settings(max_examples=30)
@given(seed=seeds)
def test_springs_equal_brute_force(grid_case, seed):
    assert_equal_brute_force(grid_case(seed), 5e-5)


@settings(max_examples=30)
@given(seed=seeds)
def test_long_grids_equal_brute_force(grid_case, seed):
    assert_equal_brute_force(grid_case(seed, shapes=WIDE), 5e-5)


@settings(max_examples=20)
@given(seed=seeds, contrast=st.sampled_from([60, 1000]))
def test_nothing_underflows(grid_case, seed, contrast):
    assert_equal_brute_force(grid_case(seed, contrast), 2e-6 * contrast)


@given(seed=seeds)
def test_tables_equal_brute_force(table_case, seed):
    case = table_case(seed)
    if case.tree_energies.min() < np.inf:
        assert_equal_brute_force(case, 2e-4)


def test_an_impossible_problem_has_no_marginals():
    with pytest.raises(InputError, match="infinite"):
        marginals(Problem.from_tables([[0, 1], [0]], {(0, 1): [[np.inf], [np.inf]]}))


@given(seed=seeds, within=st.sampled_from([0, 1.5, 6, np.inf]), tables=st.booleans())
def test_near_optimal_states_equal_brute_force(grid_case, table_case, seed, within, tables):
    case = table_case(seed) if tables else grid_case(seed, shapes=WIDE)
    energies = case.tree_energies
    for part, (states, excess) in enumerate(near_optimal(case.problem, within)):
        least = energies.min(tuple(axis for axis in range(energies.ndim) if axis != part))
        assert set(np.flatnonzero((least <= energies.min() + within) & (least < np.inf))) <= set(
            states
        )
        np.testing.assert_allclose(excess, least[states] - energies.min(), atol=2e-4, rtol=1e-5)
        assert (excess <= within + 0.01).all()
