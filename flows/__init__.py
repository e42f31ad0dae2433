"""Prefect flows, the Dask cluster, the command line and the report."""
