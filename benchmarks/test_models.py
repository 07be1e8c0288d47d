"""A sentence model beside a bare loop over onnxruntime, and its score on rated sentences.

The data are not downloaded. Put them in FASTSIM_DATA under the names below:

- sentences/glosses.text: any texts, one a line, such as WordNet's definitions
- sentences/stsb-en-test.csv: the test split of the STS benchmark (Cer et al., 2017), with two
  sentences and a rating in each row, and no header
"""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download
from scipy.stats import spearmanr
from tokenizers import Tokenizer

import fastsim

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = 2000


def public(name):
    path = Path(os.environ.get("FASTSIM_DATA", ""), "sentences", name)
    if not path.is_file():
        pytest.skip(f"needs sentences/{name} in FASTSIM_DATA")
    return path


@pytest.fixture(scope="module")
def model():
    return fastsim.Model(f"hf://{MODEL}", pooling="mean")


def bare_loop():
    """Make an encoder that runs unpadded batches of 64, on onnxruntime's own threads."""
    settings = json.loads(Path(hf_hub_download(MODEL, "tokenizer.json")).read_bytes())
    tokenizer = Tokenizer.from_str(json.dumps(settings | {"padding": None}))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def encode(texts):
        by_length = {}
        for row, text in enumerate(texts):
            ids = tokenizer.encode(text).ids
            by_length.setdefault(len(ids), []).append((row, ids))
        vectors = np.empty((len(texts), 384), np.float32)
        for group in by_length.values():
            for start in range(0, len(group), 64):
                rows, ids = map(np.array, zip(*group[start : start + 64], strict=True))
                masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                vectors[rows] = session.run(None, {"input_ids": ids, **masks})[0].mean(axis=1)
        return vectors

    return encode


def test_encode(model, race, record, tmp_path):
    lines = public("glosses.text").read_text(encoding="utf-8").splitlines()
    texts = lines[:: max(1, len(lines) // TEXTS)][:TEXTS]
    peer = bare_loop()

    def ours():
        with fastsim.encode(model, texts, tmp_path / "texts.h5", overwrite=True) as store:
            return store.vectors[:]

    answers, _ = race(
        f"encode {len(texts):,} texts into a store",
        ours,
        {"onnxruntime": lambda: peer(texts)},
        0.9,
        note=lambda seconds: f"{len(texts) / seconds:.0f} texts a second",
    )
    a, b = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in map(np.float64, answers.values()))
    least = (a * b).sum(axis=1).min()
    record("least cosine with the bare loop", f"{least:.7f}", "0.9999")
    assert least >= 0.9999


def rated(vectors, name, record, lookup="flexible"):
    table = pd.read_csv(public("stsb-en-test.csv"), names=["word1", "word2", "rating"])
    scores = fastsim.score(vectors, table, lookup=lookup)["similarity"]
    rho = spearmanr(scores, table["rating"], nan_policy="omit").statistic
    record(f"STS benchmark, {name}", f"rho {rho:.3f}", detail=f"{scores.count():,} pairs")


def test_rated_sentences_by_the_model(model, record):
    rated(model, MODEL, record)


def test_rated_sentences_by_averaging(store, record):
    rated(store, "mean of all words", record)
    rated(store, "mean of the known words", record, fastsim.Lookup(known_only=True))
