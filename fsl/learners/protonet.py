"""ProtoNet over words (FewVEX paper, §4.4.1): the nearest type's mean, and no background class."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl.config.learners import LearnerSettings
from fsl.group import Group
from fsl.learners.base import Scores, State
from fsl.learners.words import WordLearner
from fsl.nn.batch import Batch, Task, TrainingTask
from fsl.nn.prototypes import class_means, cross_entropy, squared_distances


class ProtoNet(WordLearner[LearnerSettings]):
    adapts_encoder = False

    def adapt(self, task: Task, group: Group) -> State:
        return {"prototypes": self._prototypes(task, group, None)}

    def score(self, state: State, query: Batch) -> Scores:
        words = self.encoder(query)
        logits = F.pad(-squared_distances(words, state["prototypes"]), (1, 0), value=-torch.inf)
        return Scores(logits, words, None, state["prototypes"])

    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        prototypes, labels = self._prototypes(task, group, task.seed), task.query_labels
        words = self.encoder(task.query, task.query_seed)[labels.entity_words]
        loss = cross_entropy(-squared_distances(words, prototypes), labels.entity_word_types, group)
        loss.backward()
        return loss.detach()

    def _prototypes(self, task: Task, group: Group, seed: int | None) -> Tensor:
        words = self.encoder(task.support, seed)
        return class_means(words, task.labels.classes, 1 + task.ways, group)[1:]


LEARNER = ProtoNet
