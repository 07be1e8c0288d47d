"""A sentence model that is made by hand, and small enough to compute without it."""

import json
import zlib

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "mat", "fast", "query", ":", ".", "The"]
TOKENS = ["[UNK]", "[CLS]", "[SEP]", *WORDS, *(f"w{row}" for row in range(40))]
TABLE = np.random.default_rng(0).normal(size=(len(TOKENS), 6)).astype(np.float32)
LIMIT = 8


def token_vectors(text, limit=LIMIT):
    """Each token's vector is the sum of the rows so far, so order and padding would both show."""
    words = text.replace(".", " . ").replace(":", " : ").split()[: limit - 2]
    ids = [1, *(TOKENS.index(word) if word in TOKENS else 0 for word in words), 2]
    return TABLE[ids].astype(float).cumsum(axis=0)


def expected(texts):
    return np.array([token_vectors(text).mean(axis=0) for text in texts])


def write_model(folder, files=None, outputs=("last_hidden_state",), table=TABLE, stated=True):
    """Write the model, with further JSON `files`. It states its pooling and length if `stated`."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
        helper.make_node("CumSum", ["rows", "one"], ["sums"]),
    ]
    results = []
    for name in outputs:
        pooled = name in ("sentence_embedding", "pooler_output")
        attributes = {"axes": [1], "keepdims": 0} if pooled else {}
        nodes.append(
            helper.make_node("ReduceMin" if pooled else "Identity", ["sums"], [name], **attributes)
        )
        shape = ["texts", 6] if pooled else ["texts", "tokens", 6]
        results.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
        for name in ("input_ids", "attention_mask")
    ]
    values = [numpy_helper.from_array(table, "table"), numpy_helper.from_array(np.array(1), "one")]
    graph = helper.make_graph(nodes, "tiny", inputs, results, values)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "onnx" / "model.onnx")
    usual = {
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": LIMIT},
    }
    for name, content in (
        {"tokenizer.json": TOKENIZER} | (usual if stated else {}) | (files or {})
    ).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder


TOKENIZER = {
    "version": "1.0",
    "truncation": None,
    "padding": None,
    "added_tokens": [],
    "normalizer": None,
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    "decoder": None,
    "model": {
        "type": "WordLevel",
        "vocab": {token: number for number, token in enumerate(TOKENS)},
        "unk_token": "[UNK]",
    },
}


class Hashing:
    """An object with an `encode` method, which gives each text a random vector of its own."""

    def __init__(self, dim=6, seed=0):
        self.dim = dim
        self.seed = seed
        self.asked = []

    def encode(self, texts):
        self.asked += texts
        seeds = ([self.seed, zlib.crc32(text.encode())] for text in texts)
        return np.array([np.random.default_rng(each).normal(size=self.dim) for each in seeds], "f4")
