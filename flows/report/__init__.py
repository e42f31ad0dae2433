"""report.html: one self-contained page, whose size does not grow with the dataset."""

from flows.report.page import write_report

__all__ = ["write_report"]
