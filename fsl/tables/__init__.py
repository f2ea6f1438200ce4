"""The papers' tables: what their cells are, how one is computed, and how they are printed."""
