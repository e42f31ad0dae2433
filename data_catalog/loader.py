"""Open a dataset by name or by path."""

from pathlib import Path

from data_catalog.catalog import NAMES, open_named
from data_catalog.dataset import Dataset
from pose_core.errors import InputError


def open_dataset(name_or_path: str | Path, skeleton_file: Path | None = None) -> Dataset:
    """A dataset of the catalog."""
    if name_or_path in NAMES:
        return open_named(str(name_or_path))
    raise InputError(f"No dataset {name_or_path}. Give one of {', '.join(NAMES)}.")
