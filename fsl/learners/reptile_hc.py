"""Reptile under the hierarchical head (FewVEX paper, §4.4.2)."""

from fsl.learners.reptile import Reptile
from fsl.nn.heads import HierarchicalHead


class ReptileHC(Reptile):
    head_kind = HierarchicalHead


LEARNER = ReptileHC
