"""Names for the kinds of array that cross module borders."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

RGB: TypeAlias = NDArray[np.uint8]
"""An image of shape (height, width, 3)."""

Maps: TypeAlias = dict[str, NDArray[np.float16]]
"""Named dense maps, already rounded to the precision at which they are stored."""
