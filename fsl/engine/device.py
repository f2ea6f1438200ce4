"""Where a worker computes, and in which precision."""

import ctypes
import logging
import platform
from dataclasses import dataclass

import torch

from fsl.config.settings import Settings
from fsl.errors import ResourceError

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype

    @classmethod
    def of(cls, settings: Settings) -> "Device":
        if settings.device == "cuda":
            if not torch.cuda.is_available():
                raise ResourceError("device=cuda, but torch finds no GPU here. Set device=cpu.")
            where = torch.device("cuda", torch.cuda.current_device())
            has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            where, has_bf16 = torch.device("cpu"), cpu_has_bf16()
        use_bf16 = has_bf16 if settings.precision == "auto" else settings.precision == "bf16"
        if use_bf16 and not has_bf16:
            log.warning(
                "This device has no bf16 instructions, so precision=bf16 will be very slow."
            )
        return cls(where, torch.bfloat16 if use_bf16 else torch.float32)

    @property
    def packs(self) -> bool:
        """A CPU pays for every padded token; a GPU pays more for a kernel for each window."""
        return self.where.type == "cpu"


def cpu_has_bf16() -> bool:
    """Whether the instructions are there. Without them bf16 runs, but hundreds of times slower."""
    if hasattr(torch.cpu, "get_capabilities"):
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # before torch 2.11


def tune_process(cpus: float | None) -> None:
    """Set this process up for training. It affects the whole process, so only commands call it."""
    if cpus is not None:
        torch.set_num_threads(max(1, int(cpus)))
    if platform.libc_ver()[0] == "glibc":
        # Each episode frees and allocates several copies of the weights. Kept in the heap, they
        # do not have to be paged in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
