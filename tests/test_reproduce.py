import pytest

from fsl import reproduce, train
from tests.engine.helpers import outer_steps, read, run

ROW = "| `protonet_eod` |"


@pytest.fixture
def small(tiny_encoder, real_data):
    sizes = ["train.steps=2", "eval.episodes=3", "precision=fp32", "workers=0"]
    return [f"encoder={tiny_encoder}", f"data.root={real_data}", *sizes]


def test_a_cell_is_what_fsl_train_gives_and_is_computed_once(small, tmp_path):
    table = [*small, "learners=protonet_eod", f"out={tmp_path / 'table'}"]
    assert run(reproduce, *table, "columns=m_4way_2shot").result["finished"] == 1
    alone = run(train, *small, "learner=protonet_eod", "data=fewvex_m", f"out={tmp_path / 'alone'}")

    with outer_steps() as taken:
        result = run(reproduce, *table).result

    assert taken == [1, 2]  # one model for the three columns of S, and none for M
    assert (result["finished"], result["cells"]) == (4, 28)
    cell = read(tmp_path / "table" / "cells" / "protonet_eod.m_4way_2shot.json")
    assert {key: cell[key] for key in ("f1", "auroc", "fingerprint")} == {
        key: alone.result[key] for key in ("f1", "auroc", "fingerprint")
    }
    assert cell["settings"]["data"]["root"] is None
    text = (tmp_path / "table" / "table.md").read_text(encoding="utf-8")
    assert text.count("not run") == 24
    assert f"{ROW} {cell['precision']:.2f} | {cell['recall']:.2f} | {cell['f1']:.2f} |" in text
    assert "train.lr was" in run(reproduce, *table, "train.lr=0.5").refusal


@pytest.mark.slow
@pytest.mark.ray
def test_models_train_side_by_side_on_ray(small, tmp_path):
    table = [*small, "learners=[protonet,anil]", "learner.inner_steps=2", "columns=s_4way_1shot"]

    assert run(reproduce, *table, "workers=1", f"out={tmp_path / 'ray'}").result
    assert run(reproduce, *table, f"out={tmp_path / 'here'}").result

    on_ray, here = ((tmp_path / out / "table.md").read_text() for out in ("ray", "here"))
    assert on_ray == here
    assert on_ray.count("not run") == 26


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("table=fewvx", "Did you mean fewvex?"),
        ("learners=anyl", "Did you mean anil?"),
        ("episode.shots=3", "sets episode.shots itself"),
        ("learner.inner_step=3", "does not use learner.inner_step"),
        ("workers=2", "one worker"),
        ("learners=anil", "set data.root"),
    ],
)
def test_bad_input_is_refused_before_any_training(tiny_encoder, tmp_path, argument, cause):
    with outer_steps() as taken:
        here = [f"encoder={tiny_encoder}", f"out={tmp_path}", "workers=0"]
        refusal = run(reproduce, *here, argument).refusal

    assert cause in refusal
    assert not taken
