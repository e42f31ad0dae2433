"""The array of joints in a MAT file, as PARSE, LSP and LSP extended lay it out."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pymatreader import read_mat

from pose_core.arrays import Floats
from pose_core.errors import InputError

VARIABLES = ("ptsAll", "joints")


def read_joints(path: Path) -> Floats:
    """The joints (images, K, 2) in 0-based pixels, NaN where unlabelled.

    The array's shape tells the dialects apart, and so what the third value means:

    - (K, 2, images), PARSE: there is none.
    - (3, K, images), LSP: it says whether the joint is hidden. The position holds either way.
    - (K, 3, images), LSP extended: 1 means labelled. At 0 the position is junk.
    """
    joints = _read_array(path)
    if joints.shape[0] in (2, 3) and joints.shape[1] > 3:
        points = joints[:2].transpose(2, 1, 0)
    elif joints.shape[1] == 2:
        points = joints.transpose(2, 0, 1)
    elif joints.shape[1] == 3 and joints.shape[0] > 3:
        points = np.where(joints[:, 2:] > 0, joints[:, :2], np.nan).transpose(2, 0, 1)
    else:
        raise InputError(
            f"{path}: the joints have shape {joints.shape}. Expected (K, 2, images) as in PARSE, "
            "(3, K, images) as in LSP, or (K, 3, images) as in LSP extended, with K above 3."
        )
    labelled = np.isfinite(points).all(axis=-1) & points.any(axis=-1)  # 1-based, so (0, 0) is none
    return np.where(labelled[..., None], points - 1, np.nan)


def _read_array(path: Path) -> NDArray[np.float64]:
    try:
        variables = read_mat(path, variable_names=VARIABLES)
        arrays = [np.asarray(variables[name], float) for name in VARIABLES if name in variables]
    except Exception as error:  # SciPy and h5py raise many kinds on a damaged file
        raise InputError(f"Cannot read {path} as a MAT file of joints: {error}") from None
    if not arrays or arrays[0].ndim not in (2, 3):
        raise InputError(f"{path} needs a three-dimensional array named 'joints' or 'ptsAll'.")
    return np.atleast_3d(arrays[0])
