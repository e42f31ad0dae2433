import numpy as np
import pytest
from scipy import ndimage

from pose_core import InputError, compute_features
from pose_core.features import check_features
from pose_core.features.gradients import ORIENTATIONS, gradient_channels
from pose_core.features.pooling import pool
from pose_core.features.saliency import _barrier_distance, saliency_channels
from pose_core.settings import FeatureSettings


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def tent(maps, radius):
    taps = np.maximum(1 - np.abs(np.arange(-20, 21)) / radius, 0)
    for axis in 0, 1:
        maps = ndimage.correlate1d(maps, taps / taps.sum(), axis, mode="nearest")
    return maps


@pytest.mark.parametrize(("radius", "stride"), [(1, 1), (2, 2), (3.3, 1), (8, 3)])
def test_pooling_equals_scipy(radius, stride):
    maps = noise(11, 7, 3).astype(float)
    assert np.allclose(pool(maps, radius, stride), tent(maps, radius)[::stride, ::stride], 1e-5)


def test_gradient_channels_equal_a_plain_reference():
    image = noise(13, 10, 3)
    padded = np.pad(np.sqrt(image / 255), ((1, 1), (1, 1), (0, 0)), mode="edge")
    gradients = padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])
    strongest = np.take_along_axis(gradients, abs(gradients).argmax(-1)[..., None], -1)
    magnitude = abs(strongest) / (tent(abs(strongest), 8) + 0.02)
    apart = np.angle(strongest) / np.pi * ORIENTATIONS - np.arange(ORIENTATIONS)
    votes = magnitude * np.maximum(1 - abs((apart + 6) % ORIENTATIONS - 6), 0)
    found = gradient_channels(image, FeatureSettings(step=2))
    assert np.allclose(found, tent(votes, 2)[::2, ::2], atol=1e-4)


def test_the_barrier_is_the_least_range_along_any_path_to_the_border():
    values = np.zeros((9, 9, 1), np.float32)
    values[2:7, 2:7], values[3:6, 3:6] = 0.5, 0.1  # a walled yard
    assert _barrier_distance(values)[4, 4] == 0.5
    values[4, 6] = 0.2  # a gate
    assert _barrier_distance(values)[4, 4] == np.float32(0.2)
    assert not _barrier_distance(values)[1].any()


def test_a_figure_stands_out_in_every_colour_channel_of_saliency():
    image = np.full((60, 60, 3), (40, 140, 60), np.uint8)
    image[20:40, 25:35] = 200, 30, 30
    maps = saliency_channels(image, FeatureSettings())
    assert (maps[15, 15, :3] > maps[4, 4, :3] + 0.5).all()


@pytest.mark.parametrize("image", [noise(1, 1, 3), noise(2, 31, 3), np.zeros((9, 8, 3), np.uint8)])
def test_tiny_and_blank_images_give_finite_maps(image):
    for maps in compute_features(image, FeatureSettings()).values():
        assert maps.dtype == np.float16
        assert maps.shape[:2] == image[::2, ::2].shape[:2]
        assert np.isfinite(maps).all()


def test_unknown_channels_are_refused():
    with pytest.raises(InputError, match="color is not one of gradients, colour"):
        check_features(FeatureSettings(channels=("gradients", "color")))
