"""ContrastProtoNet (FewVEX paper, §4.4.1): nearest support word, unless far from every type."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl.config.learners import ContrastProtoSettings
from fsl.group import Group, Solo
from fsl.learners.base import Scores, State
from fsl.learners.words import WordLearner
from fsl.nn.batch import BACKGROUND, IGNORE, Batch, Task, TrainingTask
from fsl.nn.mahalanobis import Gaussians, fit_gaussians
from fsl.nn.prototypes import class_means, membership

TINY = 1e-6
FAR = 1e9  # stands for infinity where a gradient would turn that into NaN


def contrastive_loss(support: Tensor, query: Tensor, task: TrainingTask, group: Group) -> Tensor:
    """Eq. 2, as a mean over the anchors: the query's in-task words. Each worker has its own."""
    classes, device = task.query_labels.classes, query.device
    prototypes = class_means(support, task.labels.classes, 1 + task.ways, group)[1:]
    queries = group.gather(query)
    others = torch.cat([queries, prototypes, group.gather(support)])
    other_classes = torch.cat(
        [
            group.gather(classes, IGNORE),
            1 + torch.arange(task.ways, device=device),
            group.gather(task.labels.classes, IGNORE).clamp(max=BACKGROUND),  # never positives
        ]
    )
    own_place = group.rank * len(queries) // group.size + torch.arange(len(query), device=device)
    counted = (other_classes != IGNORE) & (
        torch.arange(len(others), device=device) != own_place[:, None]
    )
    is_anchor = classes > BACKGROUND
    positive = counted & is_anchor[:, None] & (other_classes == classes[:, None])

    a = (query @ others.T).masked_fill(~counted, -FAR).log_softmax(-1)
    losses = -(a * positive).sum(1) / positive.sum(1).clamp(min=1)
    return losses.sum() / group.sum(is_anchor.float().sum()).clamp(min=1)


class ContrastProto(WordLearner[ContrastProtoSettings]):
    adapts_encoder = False

    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        support = self._embed(task.support, task.seed)
        loss = contrastive_loss(support, self._embed(task.query, task.query_seed), task, group)
        loss.backward()
        return loss.detach()

    def adapt(self, task: Task, group: Group) -> State:
        settings, labels, own = self.settings, task.labels, self._embed(task.support)
        words, classes = group.gather(own), group.gather(labels.classes, IGNORE)
        labelled = classes.clamp(max=0)  # one class for all words, to take their variance
        spread = (words - class_means(words, labelled, 1, Solo())).square()
        variance = class_means(spread, labelled, 1, Solo()).mean().clamp(min=TINY)
        gaussians, left_out = fit_gaussians(
            group.gather(own[labels.entity_words]),
            group.gather(labels.entity_word_types, IGNORE),
            task.ways,
            variance,
            settings.shrinkage,
            settings.divide_covariance,
        )
        # The radius reaches the nearest background word at least, for types with a single word.
        distances = gaussians.distances(words).amin(1)
        nearest_background = distances.masked_fill(classes != BACKGROUND, torch.inf).amin()
        radius = left_out.nanquantile(settings.quantile).fmax(
            nearest_background.nan_to_num(posinf=torch.nan)
        )
        radius = radius.nan_to_num(words.shape[1] / settings.shrinkage).clamp(min=TINY)
        return gaussians._asdict() | {"words": words, "classes": classes, "radius": radius}

    def score(self, state: State, query: Batch) -> Scores:
        """A class's logit is its nearest word's dot product (eq. 3); background is r(h) / R."""
        words, gaussians = (
            self._embed(query),
            Gaussians(*map(state.__getitem__, Gaussians._fields)),
        )
        outside = membership(state["classes"], 1 + len(gaussians.means)) == 0
        logits = (words @ state["words"].T)[:, None].masked_fill(outside, -FAR).amax(-1)
        background = gaussians.distances(words).amin(1) / state["radius"]
        return Scores(logits, words, background, gaussians.means)

    def classify(self, scores: Scores) -> Tensor:
        assert scores.background is not None
        too_far = scores.background >= self.settings.threshold_factor
        return super().classify(scores).masked_fill(too_far, BACKGROUND)

    def _embed(self, batch: Batch, dropout_seed: int | None = None) -> Tensor:
        """Of equal length, as in Khosla et al. 2020: free vectors shrink to a point instead."""
        words, temperature = self.encoder(batch, dropout_seed), self.settings.temperature
        return words if temperature is None else F.normalize(words) / temperature**0.5


LEARNER = ContrastProto
