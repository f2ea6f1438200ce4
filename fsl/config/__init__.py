"""Settings: their types, their defaults, and how overrides reach them. Nothing here needs torch."""
