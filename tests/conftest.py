import json
import os
import string
from collections import Counter
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[1] / "fsl" / "data" / "sample"
REAL_DATA = os.environ.get("FSL_DATA")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Tests neither read the user's data by accident nor fill their cache or use their cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RAY_ADDRESS", "local")
        patch.delenv("FSL_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("set FSL_DATA to a folder of corpora")
    return Path(REAL_DATA).absolute()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a random two-layer BERT, whose vocabulary has the sample's common words."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = Counter()
    for path in sorted(SAMPLE.glob("*.jsonl")):
        for record in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            words.update(word.lower() for word in record.get("words") or record["text"].split())
    characters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *string.punctuation]
    tokens += [f"##{character}" for character in characters]
    tokens += [word for word, _ in words.most_common() if word.isalpha() and word not in tokens]

    folder = tmp_path_factory.mktemp("tiny-encoder")
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.1,
    )
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tokenizer(tiny_encoder):
    from fsl.data.tokenizer import Tokenizer

    return Tokenizer(tiny_encoder)
