"""Few-shot entity extraction from sentences and scanned pages."""

__version__ = "0.1.0"
