"""Prefect flows, the Dask cluster, the command line and the report.

The public names are listed in ``__init__.pyi`` and load on first use.
"""

import os

import lazy_loader

# Prefect reports usage unless told otherwise before it is imported. Child processes inherit these.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS", "false")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
