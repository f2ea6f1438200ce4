"""2-D position embeddings for text encoders (FewVEX paper, §4.1)."""

import math

import torch
from torch import Tensor, nn

OCTAVES = 7
# Token embeddings are short and are normalised next, so at full scale one step would swamp them.
SCALE = 0.1


class LayoutEmbedding(nn.Module):
    """A linear map of sines and cosines of a box's edges, width and height.

    Unlike a table with a row for each coordinate, it treats near boxes alike from the first
    update, which matters with few pages. It starts at zero, so the encoder starts unchanged.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(6 * 2 * OCTAVES, width))

    def forward(self, boxes: Tensor) -> Tensor:
        """[..., 4] shares of the page to [..., width]. An all-zero box stands for none."""
        measures = torch.cat([boxes, boxes[..., 2:] - boxes[..., :2]], -1)
        frequencies = math.pi * 2 ** torch.arange(OCTAVES, device=boxes.device)
        angles = (measures[..., None] * frequencies).flatten(-2)
        present = (boxes != 0).any(-1, keepdim=True)
        return (SCALE * torch.cat([angles.sin(), angles.cos()], -1) * present) @ self.weight
