"""Seeds that depend on what is drawn, never on who draws it or in which order."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """A stable hash of JSON values, as 16 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed from, say, the run's seed, a split's name and an episode's index."""
    return int(digest(*parts), 16) >> 1
