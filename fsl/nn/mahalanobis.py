"""Mahalanobis distances to types that have fewer examples than dimensions.

A type's covariance is Σ = w·XᵀX + c·I, where X holds its centred examples. By Woodbury's identity
only an [examples, examples] matrix is inverted, with one block for each type.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from fsl.group import Solo
from fsl.nn.prototypes import class_means, membership, squared_distances


class Gaussians(NamedTuple):
    means: Tensor  # [types, width]
    centred: Tensor  # [examples, width]; zero for padding
    member: Tensor  # [types, examples]
    kernel: Tensor  # [examples, examples]: w·(w·XXᵀ + c·I)⁻¹
    floor: Tensor  # c

    def distances(self, vectors: Tensor) -> Tensor:
        """(h − μ)ᵀ Σ⁻¹ (h − μ), [vectors, types]."""
        along = (vectors @ self.centred.T)[:, None] - self.means @ self.centred.T
        along = along * self.member
        explained = (along @ self.kernel * along).sum(-1)
        return (squared_distances(vectors, self.means) - explained).clamp(min=0) / self.floor


def fit_gaussians(
    vectors: Tensor, types: Tensor, ways: int, variance: Tensor, shrinkage: float, divide: bool
) -> tuple[Gaussians, Tensor]:
    """Each type's Gaussian, and each example's distance to its own type fitted without it.

    Σ is shrunk towards `variance`·I. The distance is NaN for padding and for a type's only example.
    """
    member = membership(types, ways)
    means = class_means(vectors, types, ways, Solo())
    counts = member.sum(1) @ member  # of each example's own type
    centred = (vectors - member.T @ means) * (counts > 0)[:, None]
    gram = centred @ centred.T * (member.T @ member)
    floor = shrinkage * variance
    identity = torch.eye(len(vectors), device=vectors.device)

    def kernel(examples: Tensor) -> tuple[Tensor, Tensor]:
        weight = (1 - shrinkage) / (examples.clamp(min=1) if divide else torch.ones_like(examples))
        return weight, torch.linalg.inv(weight[:, None] * gram + floor * identity)

    weight, inverse = kernel(counts)
    # The inverse comes in column order, which safetensors refuses.
    gaussians = Gaussians(means, centred, member, (inverse * weight).contiguous(), floor)

    # Leaving x out takes r·xxᵀ from XᵀX and moves the mean to r·x away: Sherman–Morrison.
    weight, inverse = kernel(counts - 1)
    r, within = counts / (counts - 1).clamp(min=1), (gram * inverse).sum(1)
    left_out = r**2 * within / (1 - weight * r * within).clamp(min=1e-6)
    return gaussians, torch.where(counts > 1, left_out, torch.nan)
