"""Documents, their readers, and corpora as Arrow tables. Nothing here needs torch."""
