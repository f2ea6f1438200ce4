"""A run's scores, plots and example documents as one HTML file. Nothing here needs torch."""

from fsl.report.page import write_report

__all__ = ["write_report"]
