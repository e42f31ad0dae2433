"""Exact inference: the tree's tables, and the searches that add loop terms to them."""

from pose_core.inference.budget import Budget
from pose_core.inference.problem import Problem
from pose_core.inference.solve import Solution, min_marginals, solve

__all__ = ["Budget", "Problem", "Solution", "min_marginals", "solve"]
