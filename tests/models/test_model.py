import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim
from fastsim import FastsimError, FastsimWarning, InputError, Model
from tests.tiny_model import TOKENIZER, WORDS, expected, token_vectors, write_model

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "the cat sat"
PROMPTS = "config_sentence_transformers.json"


def modules(*names):
    paths = {"Pooling": "1_Pooling"}
    listed = [
        {"type": f"sentence_transformers.models.{n}", "path": paths.get(n, "")} for n in names
    ]
    return {"modules.json": listed}


def test_a_vector_does_not_depend_on_its_batch_the_threads_or_the_budget(tmp_path):
    model = Model(write_model(tmp_path))
    rng = np.random.default_rng(1)
    texts = [" ".join(rng.choice(WORDS[:9], rng.integers(1, 7))) for _ in range(600)]
    vectors = model.encode(texts, threads=2)
    assert vectors.dtype == np.float32
    assert_allclose(vectors, expected(texts), atol=1e-5)
    assert_array_equal(model.encode(iter(texts), threads=1, memory="50kB"), vectors)
    assert_array_equal(pickle.loads(pickle.dumps(model)).encode(texts[0]), vectors[:1])
    assert model.encode([]).shape == (0, 6)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda v: v[0]),
        ({"pooling_mode_max_tokens": True}, lambda v: v.max(axis=0)),
        ({"pooling_mode_lasttoken": True}, lambda v: v[-1]),
        ({"pooling_mode": "mean"}, lambda v: v.mean(axis=0)),
    ],
)
def test_pooling_and_normalising_come_from_the_files(tmp_path, config, pool):
    files = {"1_Pooling/config.json": config} | modules("Transformer", "Pooling", "Normalize")
    folder = write_model(tmp_path, files, ["pooler_output", "last_hidden_state"])
    wanted = pool(token_vectors(TEXT))
    assert_allclose(Model(folder).encode(TEXT)[0], wanted / np.linalg.norm(wanted), atol=1e-6)
    assert_allclose(Model(folder, normalise=False).encode(TEXT)[0], wanted, atol=1e-5)


def test_what_the_files_do_not_say_is_asked_for(tmp_path):
    write_model(tmp_path, {PROMPTS: {"prompts": {"query": "query: ", "passage": ""}}}, stated=False)
    given = {}
    for name, value in {"pooling": "mean", "prompt": "query", "max_tokens": 8}.items():
        with pytest.raises(InputError, match=f"{name}="):
            Model(tmp_path, **given)
        given[name] = value
    assert_allclose(Model(tmp_path, **given).encode(TEXT), expected([f"query: {TEXT}"]), atol=1e-5)
    assert_allclose(Model(tmp_path, **given | {"prompt": ""}).encode(TEXT), expected([TEXT]), 1e-5)


def test_a_default_prompt_that_is_not_pooled_and_lower_case(tmp_path):
    files = {
        PROMPTS: {"prompts": {"q": "query: "}, "default_prompt_name": "q"},
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True, "include_prompt": False},
        "sentence_bert_config.json": {"max_seq_length": 8, "do_lower_case": True},
    }
    found = Model(write_model(tmp_path, files)).encode(" The CAT sat\n")[0]
    assert_allclose(found, token_vectors(f"query: {TEXT}")[3:].mean(axis=0), atol=1e-5)


def test_the_longest_input_is_the_stated_one_or_else_the_least_limit(tmp_path):
    cutting = {"max_length": 5, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    files = {
        "tokenizer.json": TOKENIZER | {"truncation": cutting},
        "tokenizer_config.json": {"model_max_length": 1e30},
        "config.json": {"max_position_embeddings": 12},
    }
    assert Model(write_model(tmp_path / "a", files)).max_tokens == 8
    assert Model(write_model(tmp_path / "b", files, stated=False), "mean").max_tokens == 5
    with pytest.raises(InputError, match="12 at most"):
        Model(tmp_path / "a", max_tokens=13)
    with pytest.raises(InputError, match="no room"):
        Model(tmp_path / "a", max_tokens=2)


def test_texts_that_are_not_read_whole_are_reported(tmp_path):
    model = Model(write_model(tmp_path))
    texts = ["the cat sat on the mat", "the cat sat on the mat fast", "zebra", "a zebra"]
    with pytest.warns(FastsimWarning, match=r"8 tokens: 1, .*mat fast.*no token.*: 1, .*'zebra'"):
        assert_allclose(model.encode(texts), expected(texts), atol=1e-5)


def test_a_pooling_against_the_files_is_used_with_a_warning(tmp_path):
    with pytest.warns(FastsimWarning, match="made for 'mean' pooling"):
        assert Model(write_model(tmp_path), "cls").pooling == "cls"


def test_a_graph_that_pools_by_itself_may_have_further_steps(tmp_path):
    files = modules("Transformer", "Pooling", "Dense")
    model = Model(write_model(tmp_path, files, ["token_embeddings", "sentence_embedding"]))
    assert_allclose(model.encode(TEXT)[0], token_vectors(TEXT).min(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    ("made", "message"),
    [
        ({"files": modules("Transformer", "Pooling", "Dense")}, "does not run: Dense"),
        ({"files": {"1_Pooling/config.json": {"pooling_mode": "weightedmean"}}}, "weightedmean"),
        (
            {
                "files": {
                    "modules.json": [{"type": "sentence_transformers.Pooling", "path": "../x"}]
                }
            },
            "leads out",
        ),
        ({"files": {"modules.json": [1]}}, "usual form"),
        ({"files": {"config.json": []}}, "config.json"),
        ({"files": {"tokenizer.json": {}}}, "tokenizer"),
        ({"outputs": ["logits"]}, "outputs are logits"),
        ({"outputs": ["pooler_output"]}, "outputs are pooler_output"),
        ({"table": np.full((60, 6), np.nan, "f4")}, "finite"),
    ],
)
def test_a_model_that_would_give_wrong_vectors_is_refused(tmp_path, made, message):
    with pytest.raises(InputError, match=message):
        Model(write_model(tmp_path, **made))


def test_missing_and_damaged_files_are_named(tmp_path):
    graph = write_model(tmp_path / "m") / "onnx" / "model.onnx"
    assert Model(shutil.copy(graph, graph.with_name("small.onnx"))).name == "small"
    graph.write_bytes(graph.read_bytes()[:99])
    steps = [(graph, "cannot be read"), (tmp_path / "m" / "tokenizer.json", "no ONNX file")]
    for file, message in steps:
        with pytest.raises(FastsimError, match=message):
            Model(tmp_path / "m")
        file.unlink()
    with pytest.raises(FileNotFoundError, match="no tokenizer.json"):
        Model(graph.with_name("small.onnx"))
    with pytest.raises(FileNotFoundError, match="hf://"):
        Model(tmp_path / "none")


def test_no_code_of_a_repository_runs(tmp_path):
    own = {"auto_map": {"AutoModel": "own.Model"}}
    folder = write_model(tmp_path, {"config.json": own, "modules.json": [{"type": "own.Pooling"}]})
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(InputError, match="own.Pooling"):
        Model(folder)
    assert not (tmp_path / "ran").exists()


def test_a_real_model_from_the_hub(tmp_path):
    model = Model("hf://Xenova/all-MiniLM-L6-v2", pooling="mean")
    assert (model.name, model.dim, model.max_tokens) == ("all-MiniLM-L6-v2", 384, 128)
    # The scores that sentence-transformers' quick start gives for these.
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    fastsim.encode(model, texts[:1], tmp_path / "s.h5").close()
    pairs = [texts[:2], texts[::2], texts[1:]]
    found = fastsim.similarity(tmp_path / "s.h5", pairs, lookup="flexible")
    assert_allclose(found, [0.6660, 0.1046, 0.1411], atol=1e-4)
