"""Episodes, and the samplers and files that they come from. Nothing here needs torch."""
