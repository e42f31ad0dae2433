import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pose_core.errors import InputError
from pose_core.kinematics import distance_transform, distance_transform_with_argmins


@given(
    shape=st.lists(st.integers(1, 6), min_size=1, max_size=4) | st.just([7, 37]),
    metric=st.sampled_from(["quadratic", "absolute"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    forbidden=st.sampled_from([0, 0, 0.7, 1]),
    seed=st.integers(0, 2**16),
)
def test_equals_brute_force(shape, metric, dtype, forbidden, seed):
    random = np.random.default_rng(seed)
    costs = random.integers(-9, 9, shape).astype(dtype)
    costs[random.random(shape) < forbidden] = np.inf
    weights = random.choice([0, 0.01, 0.25, 1, 3], len(shape))
    cells = np.indices(shape).reshape(len(shape), -1).T
    apart = np.abs(cells[:, None] - cells) ** (2 if metric == "quadratic" else 1) @ weights
    options = apart + costs.ravel()
    expected = options.min(axis=1)

    values, argmins = distance_transform_with_argmins(costs, weights, metric)
    chosen = options[np.arange(costs.size), np.ravel_multi_index(argmins, shape).ravel()]
    for found in distance_transform(costs, weights, metric), values, chosen:
        np.testing.assert_allclose(found.ravel(), expected, atol=1e-5)
    assert (values.dtype, values.shape) == (costs.dtype, costs.shape)


@pytest.mark.parametrize("far", [np.inf, 10_000])
def test_binary_maps_equal_scipy(far):
    empty = np.random.default_rng(0).random((61, 83)) > 0.002
    costs = np.where(empty, far, 0).astype(np.float32)
    np.testing.assert_allclose(
        distance_transform(costs), ndimage.distance_transform_edt(empty) ** 2
    )
    taxicab = ndimage.distance_transform_cdt(empty, "taxicab")
    np.testing.assert_array_equal(distance_transform(costs, metric="absolute"), taxicab)


def test_the_reports_two_pass_example():
    costs = np.where([0, 0, 1, 0, 0, 1, 0, 0, 0], 0, np.inf)
    assert distance_transform(costs, metric="absolute").tolist() == [2, 1, 0, 1, 1, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, np.nan],), "NaN"),
        (([],), "at least one cell"),
        (([0, 1], -1), "weights"),
        (([0, 1], (1, 1)), "weights"),
        (([0, 1], 1, "cubic"), "quadratic, absolute"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        distance_transform(*arguments)
