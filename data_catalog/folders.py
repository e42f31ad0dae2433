"""Where datasets and images made by the catalog are kept."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """The folder that holds parse/, lsp/ and so on. It may be read-only."""
    folder = os.environ.get("POSE_CORE_DATA")
    return Path(folder).expanduser().absolute() if folder else _user_cache() / "data"


def local_cache() -> Path:
    """A folder on this machine for drawn or extracted images, even if the stores are remote."""
    cache = os.environ.get("POSE_CORE_CACHE", "")
    return Path(cache).expanduser().absolute() if cache and "://" not in cache else _user_cache()


def _user_cache() -> Path:
    return platformdirs.user_cache_path("pose-core")
