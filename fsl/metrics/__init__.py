"""Scores of predictions on episodes. Nothing here needs torch."""
