"""ANIL under the hierarchical head (FewVEX paper, §4.4.2)."""

from fsl.learners.anil import Anil
from fsl.nn.heads import HierarchicalHead


class AnilHC(Anil):
    head_kind = HierarchicalHead


LEARNER = AnilHC
