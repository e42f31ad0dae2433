"""How likely each keypoint is to be right."""

import numpy as np

from pose_core.arrays import Floats, Ints
from pose_core.energy import Energy
from pose_core.inference import near_optimal
from pose_core.states import to_image_frame

RADIUS = 0.07
"""A keypoint is right within this share of `figure_size`: about half a forearm."""

UNCALIBRATED = (0.0, 1.0, 0.0, 0.0)
"""Coefficients under which the confidence is the marginal's own mass."""

_TEMPERATURE = 1.5
_RIVALS = 6.0  # states whose min-marginal is further than this above the best carry no mass


class Evidence:
    """What the tree's min-marginals and the detectors say about any pose in one image."""

    def __init__(self, energy: Energy) -> None:
        self._energy = energy
        self._rivals = []
        near = near_optimal(energy.problem("tree"), _RIVALS)
        for grid, (states, excess) in zip(energy.grids, near, strict=True):
            mass = np.exp(-excess / _TEMPERATURE)
            self._rivals.append((grid.placements(states), mass / mass.sum()))

    def about(self, states: Ints, keypoints: Floats) -> Floats:
        """For each keypoint (keypoints, 4): 1, the log odds of the marginal's mass around it, its
        parts' detector score, and the whole figure's."""
        energy = self._energy
        radius = RADIUS * energy.settings.figure_size
        scores = [-c.flat[state] for c, state in zip(energy.detector_costs, states, strict=True)]
        rows = []
        for anchor in energy.anatomy.anchors:
            placements, mass = self._rivals[anchor.part]
            apart = to_image_frame(placements, np.array(anchor.offset)) - keypoints[anchor.keypoint]
            near = np.clip(mass @ (np.hypot(*apart.T) <= radius), 0.01, 0.99)
            rows.append((1, np.log(near / (1 - near)), scores[anchor.part], np.mean(scores)))
        return energy.anatomy.over_anchors(np.array(rows))


def confidences(evidence: Floats, coefficients: tuple[float, ...]) -> Floats:
    """A logistic model over the columns of `Evidence.about`."""
    return (1 + np.tanh(evidence @ coefficients / 2)) / 2
