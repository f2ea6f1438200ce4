"""The fast path, against Hugging Face's own forward pass."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModel

from fsl.config.settings import EncoderSettings
from fsl.engine.evaluation import predict
from fsl.engine.model import Model
from fsl.group import Solo
from fsl.nn.collate import Collator
from fsl.nn.encoder import PACKABLE, Encoder
from tests.learners import toys

TEXTS = ("x qq a b zzz", "y", "c d 42 x y z x y z")
NO_DROPOUT = EncoderSettings(dropout=0)


def random_model(kind, tokenizer, **sizes):
    sizes |= {"hidden_dim": 32} if kind == "distilbert" else {"intermediate_size": 32}
    config = AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer.pretrained),
        pad_token_id=tokenizer.padding,
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.2,
        **sizes,
    )
    return AutoModel.from_config(config).eval()


def batch_for(encoder, tokenizer, texts=TEXTS, page=False):
    examples = [toys.example(tokenizer, text, page=page) for text in texts]
    return Collator(tokenizer, encoder.window, encoder.packed).batch(examples)


def own_forward(model, tokenizer):
    split = [text.split() for text in TEXTS]
    inputs = tokenizer.pretrained(
        split, is_split_into_words=True, padding=True, return_tensors="pt"
    )
    hidden = model(inputs.input_ids, attention_mask=inputs.attention_mask).last_hidden_state
    return torch.stack(
        [
            hidden[row, inputs.word_ids(row).index(word)]
            for row, words in enumerate(split)
            for word in range(len(words))
        ]
    )


@pytest.mark.parametrize("page", [False, True], ids=["sentences", "new layout embedding"])
@pytest.mark.parametrize("kind", [*sorted(PACKABLE), "mpnet"])
def test_vectors_and_gradients_are_hugging_faces_own(tokenizer, kind, page):
    model = random_model(kind, tokenizer)
    encoder = Encoder(deepcopy(model), NO_DROPOUT)
    assert encoder.packed == (kind != "mpnet")  # its attention has a relative part

    actual, expected = (
        encoder(batch_for(encoder, tokenizer, page=page)),
        own_forward(model, tokenizer),
    )

    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    direction = torch.randn_like(actual)
    actual.backward(direction)
    expected.backward(direction)
    gradients, own = toys.gradients(encoder.model), toys.gradients(model)
    toys.assert_same_gradients(gradients, {key: own[key] for key in gradients})


@pytest.mark.parametrize("pack", [True, False])
@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_the_window_shrinks_to_the_positions_that_the_model_has(tokenizer, kind, pack):
    encoder = Encoder(random_model(kind, tokenizer, max_position_embeddings=16), NO_DROPOUT, pack)
    assert encoder(batch_for(encoder, tokenizer, ["x " * 50])).shape == (50, 24)


@pytest.mark.parametrize("name", ["anil_hc", "maml_proto"])
def test_bf16_is_near_fp32(tiny_encoder, name):
    exact, fast = (toys.tiny_model(tiny_encoder, name, {"precision": p}) for p in ("fp32", "bf16"))
    task = toys.episode(exact, page=True)
    (loss, gradients), (fast_loss, fast_gradients) = (
        toys.meta_gradient(model, task) for model in (exact, fast)
    )
    assert fast_loss != loss and float(fast_loss) == pytest.approx(float(loss), rel=0.02)
    wanted, found = (
        torch.cat([*map(torch.flatten, g.values())]) for g in (gradients, fast_gradients)
    )
    assert (found - wanted).norm() < 0.05 * wanted.norm()


def test_dropout_depends_on_its_seed_alone_and_spares_the_global_generator(tokenizer):
    encoder = Encoder(random_model("bert", tokenizer), EncoderSettings())
    batch, before = batch_for(encoder, tokenizer), torch.get_rng_state()
    plain, first, second = encoder(batch), encoder(batch, 1), encoder(batch, 2)
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(3)
    assert torch.equal(encoder(batch, 1), first) and torch.equal(encoder(batch), plain)
    assert not torch.equal(first, second) and not torch.equal(first, plain)


def test_support_and_query_have_different_dropout(tiny_encoder):
    model = toys.tiny_model(tiny_encoder, "protonet", {"encoder.dropout": 0.1})
    task, encoder = (
        model.collator.training_task(toys.episode(model), 2**62 + 7),
        model.learner.encoder,
    )
    assert not torch.equal(encoder(task.query, task.seed), encoder(task.query, task.query_seed))


@pytest.mark.parametrize("kind", ["bert", "mpnet", "modernbert", "t5"])
def test_the_dropout_setting_reaches_every_kind_of_dropout(tokenizer, kind):
    special = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
    own = {"modernbert": {"attention_dropout": 0.5, **special}, "t5": {"d_ff": 32}}
    model = random_model(kind, tokenizer, **own.get(kind, {}))
    encoder = Encoder(model.encoder if kind == "t5" else model, NO_DROPOUT)
    batch = batch_for(encoder, tokenizer)
    torch.testing.assert_close(encoder(batch, 1), encoder(batch))


@pytest.mark.parametrize("kind", ["bert", "layoutlm", "lilt"])
def test_an_encoder_reads_boxes_trains_and_reloads(tokenizer, tmp_path, kind):
    random_model(kind, tokenizer).save_pretrained(tmp_path / kind)
    tokenizer.save(tmp_path / kind)
    model = toys.tiny_model(tmp_path / kind, "protonet_eod")
    task, encoder = toys.episode(model, page=True), model.learner.encoder

    losses = toys.fit(model, task, 20)
    model.save(tmp_path / "model", "A card.")

    assert losses[-1] < losses[0] / 2
    assert (encoder.layout is None) == (kind != "bert")
    batch = model.collator.batch(task.query)
    assert not torch.allclose(encoder(batch), encoder(replace(batch, boxes=batch.boxes / 2)))
    assert predict(Model.load(tmp_path / "model"), task, Solo()) == predict(model, task, Solo())


@pytest.mark.parametrize("kind", ["bert", "layoutlm"])
def test_boxes_are_unread_when_layout_is_off(tokenizer, kind):
    encoder = Encoder(random_model(kind, tokenizer), EncoderSettings(layout=False))
    on_pages, as_text = (encoder(batch_for(encoder, tokenizer, page=p)) for p in (True, False))
    assert encoder.layout is None and torch.equal(on_pages, as_text)
