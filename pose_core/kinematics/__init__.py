"""Springs between parts, and the transforms that carry costs across them."""

from pose_core.kinematics.springs import Spring, fit_spring

__all__ = ["Spring", "fit_spring"]
