"""Everything that imports Ray or Optuna."""
