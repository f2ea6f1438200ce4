import pytest
import torch

from fsl.config.overrides import resolve
from fsl.engine import device
from fsl.engine.device import Device
from fsl.errors import ResourceError


@pytest.mark.parametrize(
    ("precision", "has_bf16", "dtype"),
    [
        ("auto", True, torch.bfloat16),
        ("auto", False, torch.float32),
        ("fp32", True, torch.float32),
        ("bf16", False, torch.bfloat16),
    ],
)
def test_precision_follows_the_processor_unless_it_is_set(precision, has_bf16, dtype, monkeypatch):
    monkeypatch.setattr(device, "cpu_has_bf16", lambda: has_bf16)

    assert Device.of(resolve({"precision": precision})).dtype == dtype


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    with pytest.raises(ResourceError, match="Set device=cpu"):
        Device.of(resolve({"device": "cuda"}))
