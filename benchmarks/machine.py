"""What a measurement ran on, and where it is kept."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from fsl.files import read_json, write_json

RESULTS = Path(__file__).with_name("results")
MEASUREMENT_FORMAT = 1


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    widest = next((f for f in ("amx_bf16", "avx512_bf16", "avx512f", "avx2") if f in text), "")
    described = f"{os.cpu_count()} cores of {name[1] if name else platform.processor()}"
    return f"{described} ({widest.upper()})" if widest else described


def save(name: str, measured: dict[str, Any]) -> None:
    header = {"format": MEASUREMENT_FORMAT, "machine": machine()}
    write_json(RESULTS / f"{name}.json", header | measured)


def load(name: str) -> dict[str, Any]:
    return read_json(RESULTS / f"{name}.json", MEASUREMENT_FORMAT)
