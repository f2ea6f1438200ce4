import json

import pytest
import torch
from safetensors.torch import load_file

from fsl import pretrain
from fsl.config.overrides import resolve
from fsl.engine.model import Model
from fsl.errors import ModelError
from fsl.nn.masked_tokens import cloze
from tests.engine.helpers import outer_steps, read, rewrite, run
from tests.learners import toys

COLUMNS = "abcd"


@pytest.fixture(scope="module")
def arguments(tiny_encoder, tmp_path_factory):
    """Unlabelled pages on which a word's column, and nothing else, says which letter it is."""
    path, random = (
        tmp_path_factory.mktemp("pages") / "pages.jsonl",
        torch.Generator().manual_seed(0),
    )
    with path.open("w") as file:
        for _ in range(200):
            columns = torch.randint(4, (12,), generator=random).tolist()
            boxes = [[25 * x, 5 * y, 25 * x + 20, 5 * y + 4] for y, x in enumerate(columns)]
            words = [COLUMNS[x] for x in columns]
            page = {"words": words, "boxes": boxes, "width": 100, "height": 60}
            print(json.dumps(page), file=file)
    here = ["workers=0", "precision=fp32"]
    return ["data=files", f"data.path={path}", f"encoder={tiny_encoder}", *here]


def test_layout_lets_the_encoder_recover_what_only_the_boxes_say(arguments, tmp_path):
    longer = [*arguments, "train.steps=200", "train.lr=5e-3", "train.validate_every=20"]
    longer.append("encoder.freeze_embeddings=false")

    seeing = run(pretrain, *longer, f"out={tmp_path / 'a'}").result
    blind = run(pretrain, *longer, "encoder.layout=false", f"out={tmp_path / 'b'}").result

    assert seeing["documents"] == 200
    assert seeing["loss"] < 0.5 < 1 < blind["loss"]  # a guess among four letters costs 1.39


def test_a_learner_starts_from_the_pretrained_layout(arguments, tmp_path):
    encoder = run(pretrain, *arguments, "train.steps=2", f"out={tmp_path}").result["encoder"]
    saved = load_file(tmp_path / "encoder" / "layout.safetensors")["weight"]

    model = Model.create(resolve({"learner.name": "protonet", "encoder.name": encoder}))

    assert saved.any()
    assert torch.equal(model.learner.encoder.layout.weight, saved)
    rewrite(tmp_path / "encoder" / "fsl_encoder.json", format=99)
    with pytest.raises(ModelError, match="format 99"):
        Model.create(model.settings)


def test_interrupted_pretraining_resumes_to_the_same_encoder(arguments, tmp_path):
    short = [*arguments, "train.steps=4", "train.validate_every=2"]
    run(pretrain, *short, f"out={tmp_path / 'whole'}")
    with outer_steps(interrupt_after=3):
        run(pretrain, *short, f"out={tmp_path / 'broken'}")

    with outer_steps() as taken:
        run(pretrain, *short, f"out={tmp_path / 'broken'}")

    assert taken == [3, 4]
    whole, resumed = (tmp_path / name for name in ("whole", "broken"))
    assert read(whole / "result.json") == read(resumed / "result.json")
    weights = (load_file(run / "encoder" / "model.safetensors") for run in (whole, resumed))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_cloze_hides_words_but_never_the_tokens_that_frame_them(tiny_encoder):
    collator = toys.tiny_model(tiny_encoder, "protonet").collator
    batch = collator.batch([toys.example(collator.tokenizer, "a b c d e")] * 400)

    task = cloze(batch, collator.tokenizer, 0, torch.device("cpu"))

    assert len(task.answers) == 300
    assert set(collator.tokenizer.pretrained.convert_ids_to_tokens(task.answers)) == set("abcde")
    shown = task.batch.tokens.flatten()[task.batch.first_tokens]
    masked = shown == collator.tokenizer.pretrained.mask_token_id
    assert masked.float().mean() == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(
    ("argument", "cause"), [("episode.ways=3", "does not use"), ("train.steps=0", "train.steps")]
)
def test_settings_that_pretraining_cannot_use_are_refused(arguments, argument, cause):
    assert cause in run(pretrain, *arguments, argument).refusal
