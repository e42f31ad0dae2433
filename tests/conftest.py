import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_REAL_DATA = os.environ.get("POSE_CORE_DATA")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets. Without it a test skips, except in CI, where it fails."""
    if _REAL_DATA and (Path(_REAL_DATA) / "parse").is_dir():
        return Path(_REAL_DATA).resolve()
    reason = "needs real data: set POSE_CORE_DATA to the folder that holds parse/ and lsp/"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
