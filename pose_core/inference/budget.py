"""What a search may spend. Nothing here reads a clock, so results do not depend on load."""

from dataclasses import dataclass

from pose_core.errors import InputError

SLACK = 1e-4
"""A search does not look for a pose that would gain less energy than this."""


@dataclass(frozen=True)
class Budget:
    """Limits on the search, beyond the tree's own tables."""

    work: int = 60_000_000_000
    """In steps that each cost about as much as one pair of states looked up: a nanosecond."""
    memory_mb: int = 1000

    def __post_init__(self) -> None:
        if not (self.work >= 0 and self.memory_mb >= 0):
            raise InputError(f"{self} is not a budget: use numbers of 0 or more")


@dataclass
class Meter:
    """What a search has spent so far."""

    budget: Budget
    work: int = 0
    nodes: int = 0

    @property
    def exhausted(self) -> bool:
        return self.work >= self.budget.work

    def fits(self, nbytes: int) -> bool:
        return nbytes <= self.budget.memory_mb * 2**20
