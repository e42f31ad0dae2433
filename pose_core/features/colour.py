"""Brightness and colour."""

import numpy as np

from pose_core.arrays import RGB, Floats
from pose_core.features.pooling import pool
from pose_core.settings import FeatureSettings


def colour_channels(image: RGB, settings: FeatureSettings) -> Floats:
    """Brightness, red against green, yellow against blue, and saturation: (rows, columns, 4)."""
    red, green, blue = np.moveaxis(pool(image, settings.step, settings.step) / 255, -1, 0)
    brightness = (red + green + blue) / 3
    first, second = (red - green) / (brightness + 0.2), (green - blue) / (brightness + 0.2)
    return np.stack([brightness - 0.5, first, second, np.hypot(first, second)], axis=-1)
