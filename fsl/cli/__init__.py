"""What the commands share: arguments, help, progress and results. Importing it loads no torch."""
