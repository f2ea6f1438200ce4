"""ProtoNet with one more prototype, for the background (FewVEX paper, §4.4.1)."""

from torch import Tensor

from fsl.config.learners import LearnerSettings
from fsl.group import Group
from fsl.learners.base import Scores, State
from fsl.learners.words import WordLearner, background_odds
from fsl.nn.batch import Batch, Task, TrainingTask
from fsl.nn.prototypes import class_means, cross_entropy, squared_distances


class ProtoNetEOD(WordLearner[LearnerSettings]):
    adapts_encoder = False

    def adapt(self, task: Task, group: Group) -> State:
        return {"prototypes": self._prototypes(task, group, None)}

    def score(self, state: State, query: Batch) -> Scores:
        words = self.encoder(query)
        logits = -squared_distances(words, state["prototypes"])
        return Scores(logits, words, background_odds(logits), state["prototypes"][1:])

    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        prototypes = self._prototypes(task, group, task.seed)
        logits = -squared_distances(self.encoder(task.query, task.query_seed), prototypes)
        loss = cross_entropy(logits, task.query_labels.classes, group)
        loss.backward()
        return loss.detach()

    def _prototypes(self, task: Task, group: Group, seed: int | None) -> Tensor:
        words = self.encoder(task.support, seed)
        return class_means(words, task.labels.classes, 1 + task.ways, group)


LEARNER = ProtoNetEOD
