"""Training, evaluation and storage, the same in one process and in many. Nothing here needs Ray."""
