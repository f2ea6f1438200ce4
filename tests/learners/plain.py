"""The gradient learners as a textbook has them: deep copies, `torch.optim`, a document at a time.

With several shards, this one process plays each worker in turn.
"""

from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional as F

from fsl.nn.inner_loop import trainable
from tests.learners.toys import gradients


class Outcome(NamedTuple):
    loss: torch.Tensor
    gradients: dict
    state: dict


def outcome(model, episode, shards=1):
    method = {"maml": maml_proto, "anil": anil, "reptile": reptile}
    shares = [share for rank in range(shards) if (share := episode.support[rank::shards])]
    model.learner.zero_grad()
    found = method[model.settings.learner.name.split("_")[0]](model, episode, shares)
    return found._replace(state={key: value.detach() for key, value in found.state.items()})


def unmasked(example):
    hidden = {word for entity in example.masked for word in range(entity.start, entity.end)}
    return [word for word in range(len(example.pieces)) if word not in hidden]


def labelled_words(model, encoder, examples, labels):
    vectors, classes = [], []
    for example in examples:
        words = encoder(model.collator.batch([example]))
        for word in unmasked(example):
            owners = [e.label for e in example.document.entities if e.start <= word < e.end]
            vectors.append(words[word])
            classes.append(1 + labels.index(owners[0]) if owners else 0)
    return torch.stack(vectors), torch.tensor(classes)


def head_loss(model, rows, words, classes):
    logits = F.layer_norm(words, words.shape[1:]) @ rows[:, :-1].T + rows[:, -1]
    if not model.settings.learner.name.endswith("_hc"):
        return F.cross_entropy(logits, classes)
    detection = F.binary_cross_entropy_with_logits(logits[:, 0], (classes == 0).float())
    return detection + F.cross_entropy(logits[classes > 0, 1:], classes[classes > 0] - 1)


def first_rows(model, episode):
    background = model.learner.head.background
    return torch.cat([background, torch.zeros(len(episode.types), background.shape[1])])


def descend(module, workers, losses, optimiser, settings):
    """The mean of the workers' adapted copies, and the mean of their last losses."""
    copies = [deepcopy(module) for _ in range(workers)]
    optimisers = [optimiser(trainable(copy).values()) for copy in copies]
    for step in range(1, settings.inner_steps + 1):
        total = sum(losses(copies))
        total.backward()
        for own in optimisers:
            own.step()
            own.zero_grad()
        if step == settings.inner_steps or step % (settings.average_every or 99) == 0:
            for same in zip(*(copy.parameters() for copy in copies), strict=True):
                mean = torch.stack(same).mean(0).detach()
                for weight in same:
                    weight.data.copy_(mean)
    return copies[0], total.detach() / workers


def anil(model, episode, shares):
    settings = model.learner.settings
    read = partial(labelled_words, model, model.learner.encoder, labels=episode.labels)
    supports, heads = list(map(read, shares)), [first_rows(model, episode) for _ in shares]
    for step in range(1, settings.inner_steps + 1):
        for worker, rows in enumerate(heads):
            loss = head_loss(model, rows, *supports[worker])
            (slope,) = torch.autograd.grad(loss, rows, create_graph=True)
            heads[worker] = rows - settings.inner_lr * slope
        if step == settings.inner_steps or step % (settings.average_every or 99) == 0:
            heads = [sum(heads) / len(heads) for _ in heads]
    loss = head_loss(model, heads[0], *read(episode.query))
    loss.backward()
    return Outcome(loss.detach(), gradients(model.learner), {"rows": heads[0].detach()})


def reptile(model, episode, shares):
    settings, before = model.learner.settings, nn.Module()
    before.encoder, before.rows = model.learner.encoder, nn.Parameter(first_rows(model, episode))

    def losses(copies):
        for copy, share in zip(copies, shares, strict=True):
            words = labelled_words(model, copy.encoder, share, episode.labels)
            yield head_loss(model, copy.rows, *words)

    sgd = partial(torch.optim.SGD, lr=settings.inner_lr)
    after, loss = descend(before, len(shares), losses, sgd, settings)
    moved = {k: (w - after.get_parameter(k)).detach() for k, w in trainable(before).items()}
    moved["head.background"] = moved.pop("rows")[:1]
    return Outcome(loss, moved, trainable(after.encoder) | {"rows": after.rows})


def detection_loss(model, detector, examples, weight):
    total = 0
    for example in examples:
        tags = ["O"] * len(example.pieces)
        for entity in example.document.entities:
            length = entity.end - entity.start
            tags[entity.start : entity.end] = "S" if length == 1 else f"B{'I' * (length - 2)}E"
        chances = detector(model.collator.batch([example])).log_softmax(-1)
        losses = [-chances[word, "BIOES".index(tags[word])] for word in unmasked(example)]
        total = total + sum(losses) / len(losses) + weight * max(losses)
    return total / len(examples)


def spans(model, typer, examples):
    """Each entity's label and vector."""
    found = []
    for example in examples:
        words = typer(model.collator.batch([example]))
        for entity in example.document.entities:
            mean = words[entity.start : entity.end].mean(0)
            found.append((entity.label, (mean - mean.mean()) / mean.std(correction=0)))
    return found


def prototypes(known, labels):
    return torch.stack([torch.stack([v for k, v in known if k == y]).mean(0) for y in labels])


def typing_loss(known, asked, labels):
    centres = prototypes(known, labels)
    losses = [-(10 * centres @ v / len(v)).log_softmax(0)[labels.index(k)] for k, v in asked]
    return sum(losses) / len(losses)


def maml_proto(model, episode, shares):
    """The state is right where the test-time steps are as many as the inner ones."""
    learner, settings, labels = model.learner, model.learner.settings, episode.labels
    adamw = partial(torch.optim.AdamW, lr=settings.inner_lr, weight_decay=0.01)

    def detection(copies):
        for copy, share in zip(copies, shares, strict=True):
            yield detection_loss(model, copy, share, settings.support_lambda)

    def typing(copies):
        own = [spans(model, copy, share) for copy, share in zip(copies, shares, strict=True)]
        known = [span for share in own for span in share]
        return [typing_loss(known, asked, labels) for asked in own]

    adapted = nn.Module()
    adapted.detector, _ = descend(learner.detector, len(shares), detection, adamw, settings)
    adapted.typer, _ = descend(learner.typer, len(shares), typing, adamw, settings)
    known = spans(model, adapted.typer, episode.support)
    loss = detection_loss(model, adapted.detector, episode.query, settings.query_lambda)
    loss = loss + typing_loss(known, spans(model, adapted.typer, episode.query), labels)
    loss.backward()
    state = trainable(adapted) | {"prototypes": prototypes(known, labels)}
    return Outcome(loss.detach(), gradients(adapted), state)
