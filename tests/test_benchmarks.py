import re
from pathlib import Path

import torch

from benchmarks import docs
from benchmarks.textbook import TextbookMamlProto
from fsl.nn.kernels import set_dropout
from tests.learners import toys

ROOT = Path(__file__).parents[1]


def test_the_textbook_computes_the_same_meta_gradient(tiny_encoder):
    model = toys.tiny_model(tiny_encoder, "maml_proto", {"train.lr": 3e-4})
    task = toys.episode(model, support=toys.SUPPORT[:2], query=toys.QUERY[:2])
    textbook = TextbookMamlProto(model.settings, model.collator.tokenizer, pad_to=128)
    textbook.detector.linear.load_state_dict(model.learner.detector.tagger.state_dict())
    for part in (textbook.detector, textbook.typer):
        set_dropout(part, 0)

    textbook.step([task])

    _, ours = toys.meta_gradient(model, task)
    for prefix, part in (("detector.encoder", textbook.detector), ("typer", textbook.typer)):
        theirs = {k: w.grad for k, w in part.encoder.named_parameters() if w.requires_grad}
        toys.assert_same_gradients({k: ours[f"{prefix}.model.{k}"] for k in theirs}, theirs)
    torch.testing.assert_close(
        ours["detector.tagger.weight"], textbook.detector.linear.weight.grad, rtol=1e-3, atol=1e-4
    )


def test_the_docs_show_the_committed_measurements():
    text = docs.PAGE.read_text(encoding="utf-8")

    assert docs.rebuilt(text) == text, "run python -m benchmarks.docs"


def test_every_link_in_the_docs_leads_somewhere():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")

    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
