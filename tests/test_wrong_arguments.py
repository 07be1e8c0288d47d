"""A wrong argument to anything public is a FastsimError that names it.

Every argument must refuse each value that REFUSED lists for its kind. It also gets a seeded few of
the values in ODD, which it may use or refuse. FASTSIM_SWEEP=all tries every one of those.
"""

import functools
import inspect
import itertools
import os
import random
import re
import socket
import time
import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim_store.names import store_path
from tests import interface
from tests.tiny_model import write_model

TRIED = None if os.environ.get("FASTSIM_SWEEP") == "all" else 2
WORDS = [f"w{row}" for row in range(40)]
VECTORS = np.random.default_rng(0).standard_normal((40, 6))
HUGE = 10**30
NAN = float("nan")
CLOSED = "a closed store"
ODD = [
    *(None, True, -1, 0, 1.5, HUGE, NAN, 1j, object(), "", "nonsense", "ab\0c", b"w1"),
    *([], [None], [[]], [1.5, "w1"], [["w1"], ["w1", 2]], {"w1": None}, {1, 2}),
    *(
        np.array(3),
        np.ones(2),
        np.ones((2, 2, 2)),
        np.array(["w1", "w2"]),
        pd.DataFrame({"x": [1, 2]}),
    ),
    CLOSED,
]
CUBE = np.ones((2, 2, 2))
REFUSED = {
    "flag": ["no", "False", "", b"no", -1, 2, 0.5, NAN, [], [False], object()],
    "flag or words": ["no", b"no", -1, 0.5, NAN, [1.5], object()],
    "count": ["3", True, -1, 1.5, NAN, float("inf"), 1j, [3], object()],
    "integer": ["3", True, 1.5, NAN, 1j, [3], object()],
    "number": ["0.5", True, NAN, 1j, [0.5, 0.6], object()],
    "memory": ["nonsense", "", True, -1, 0, NAN, [10**8], object()],
    "choice": ["nonsense", True, 1, 1.5, b"w1", [1.5], object()],
    "text": [True, 1, 1.5, b"w1", ["w1"], object()],
    "path": ["ab\0c", True, 1, 1.5, b"w1", ["w1"], object()],
    "store": ["nonsense", "", "ab\0c", True, 1, 1.5, b"w1", object(), CLOSED],
    "key": [1.5, NAN, 1j, b"w1", object()],
    "collection": [1.5, NAN, 1j, object(), [object()], CUBE],
    "codes": [True, 1j, object(), [object()], CUBE],
    "anything": [],
}
# An argument's kind: by "function.parameter" or parameter, and otherwise by its annotation.
KIND_OF_NAME = {
    r"(__contains__|has_index_for|log_\w+)\.\w+|load\.mmap|get_index\.default": "anything",
    r"evaluate\.(ridge|diagnostics)": "flag or words",
    "memory": "memory",
    "missing": "codes",
    r"(most_similar|similar_by)\w*\.topn": "integer",
    "metric|rule|unknown|method|how|alternative|measures?|statistic|correction|format|encoding"
    "|unicode_errors|split|by|kind|part|lookup|protocol|invalid|sections|pooling": "choice",
}
KIND_OF_ANNOTATION = {
    "bool": "flag",
    "int": "count",
    "float": "number",
    "str": "text",
    "str | os.PathLike[str]": "path",
    "fastsim_store.store.Store | str | os.PathLike[str]": "store",
    "fastsim_store.store.Store | str | os.PathLike[str] | fastsim.models.Encodes": "store",
    "str | int | numpy.integer[typing.Any]": "key",
}
# What messages call an argument, besides its name.
CALLED = {
    "graph": "graph|file|exist|no such",
    "store|a|b|source|reference|target|stores": "store|closed|target|source|not exist",
    "path|target|source|corpus|file|folder|data_dir": "file|path|folder|exist|no such|cannot read",
    r"queries|questions|pairs|words?|others|keep|among|exclude|texts|keys?|\w+[12]|\w+tive": (
        "word|quer|question|pair|key|vector|text|is (not )?in |row|weight"
    ),
    r"fname\w*|fvocab|analogies|pairs|stores": "file|folder|exist|cannot read",
    r"w[ab]|word_or_vector|other_words|keys_list": "key|vector|is not in|row|weight",
    "table|judgements|ratings|control|lexicon|other|x|y": (
        "table|DataFrame|cannot read|store|is not in "
    ),
    "tasks?|norms|source|name|file|corpus": "task|data set|DataFrame|array|document",
}
# An alias, and the classes that fastsim makes for its users.
NOT_CALLED = re.compile(
    r"fastsim\.(neighbors|Neighbours|Report|Tally|datasets\.Task|\w+\.(Mantel|Stimuli))$"
)
NEVER_CALLED = "Internal", "Always an error"  # how such a method's docstring starts
# These may refuse the usual arguments, as they need the public data sets or a larger study.
MAY_REFUSE = re.compile(
    r"fastsim\.(datasets\.(?!read_task|load)|safeguards\.|Report\.\w+_corr|experiments\.divergent)"
)


@pytest.fixture(scope="module")
def good(make_store, tmp_path_factory):
    """Arguments that work, by "function.parameter" or else by parameter."""
    store, other = make_store(VECTORS), make_store(VECTORS[::-1] ** 3)
    folder, pairs = tmp_path_factory.mktemp("arguments"), list(itertools.pairwise(WORDS))
    ratings = pd.DataFrame(
        [(*pair, n % 7) for n, pair in enumerate(pairs)], columns=["word1", "word2", "score"]
    )
    task = fastsim.datasets.read_task(ratings, name="own")
    graph = fastsim.knn_graph(store, folder / "graph.h5", 3)
    report = fastsim.evaluate({"a": store, "b": other}, [task], draws=100)
    ratings.to_csv(folder / "pairs.tsv", sep="\t", index=False)
    (folder / "questions").write_text(": all\nw1 w2 w3 w4\n")
    got = store_path("cc.zea.300")
    got.parent.mkdir(exist_ok=True)
    fastsim.convert(store, got, overwrite=True).close()
    closed = fastsim.open(store.path)
    closed.close()
    x, y, z = VECTORS.T[:3]
    return {
        CLOSED: closed,
        **{"Store": store, "Graph": graph, "Report": report, "Task": task},
        **{
            "KeyedVectors": fastsim.KeyedVectors(store.path).vectors_for_all(WORDS),
            "Neighbours": fastsim.neighbours(store, "w1"),
        },
        **{"store": store, "a": store, "b": other, "source": store, "reference": other},
        **{
            "stores": [store],
            "path": store.path,
            "target": "new.h5",
            "overwrite": True,
            "threads": 1,
        },
        **dict.fromkeys(["words", "queries", "texts", "ws1", "ws2", "keys", "positive"], WORDS[:9]),
        **dict.fromkeys(["word", "key", "key1", "w1"], "w1") | dict.fromkeys(["key2", "w2"], "w2"),
        **{
            "pairs": pairs,
            "questions": [WORDS[:3]],
            "k": 3,
            "threshold": 0.5,
            "vector": VECTORS[0],
        },
        **{
            "x": x,
            "y": y,
            "task": task,
            "tasks": [task],
            "report": report,
            "draws": 100,
            "name": "own",
        },
        "convert.key": None,
        **dict.fromkeys(["Model", "encode.model"], fastsim.Model(write_model(folder / "tiny"))),
        "address": folder / "tiny",
        "load.name": got.stem,
        **{"scatter.ratings": ratings, "plot.words": WORDS[:3]},
        **{"graph": graph, "recall.rows": graph.rows, "drop.rows": [1], "pairs.other": other},
        **{"knn_graph.queries": other, "recall.queries": None, "export.queries": None},
        "score.rank": True,  # or `among` is not used
        **{"convert.source": VECTORS, "convert.words": WORDS, "export.target": "new.txt"},
        **{"Graph.export.target": "new.ivecs"},
        **{"corpus": ["a b c", "b c d", "a d e"], "lsa.dim": 2, "predictability.target": other},
        **{"Graph.path": graph.path, "open_graph.path": graph.path, "frequency_law.k": 5},
        **{"read_task.source": ratings, "load.source": task, "file": "men", "fetch.name": "men"},
        **{"save.path": "report.csv", "folder": "figures", "mask": np.arange(39) > 3},
        **{"items.task": "own"},
        **{"dictionary": pairs},
        **{"table": ratings, "judgements": ratings, "mantel.words": None, "permutations": 20},
        **{"targets": WORDS[:3], "bands": {"near": (0, 1)}, "low": "w1", "high": "w2"},
        **{"weat.x": "w1", "weat.y": "w2", "weat.a": "w3", "weat.b": "w4"},
        **{"ratings": dict(zip(WORDS, x, strict=True)), "plot.path": None},
        **{"Mantel": fastsim.mantel(store, ratings, permutations=9), "Stimuli.path": "items.csv"},
        **{"measure.measure": "dat", "measure.columns": "word*", "measure.valid": False},
        **{"Stimuli": fastsim.stimuli(store, "w1", {"near": (0, 1)})},
        **{
            "join.stores": [store, other],
            "align.words": None,
            "transform.centre": True,
            "load.fname": store.path,
        },
        **{"wa": "w1", "wb": "w2", "word_or_vector": "w1", "keys_list": WORDS[2:5]},
        **{"vector_1": VECTORS[0], "vectors_all": VECTORS, "fname_or_handle": "new.h5"},
        **{"load_word2vec_format.fname": fastsim.export(store, folder / "v.txt"), "fname": "v.txt"},
        **{"evaluate_word_pairs.pairs": folder / "pairs.tsv", "analogies": folder / "questions"},
        **{"pearson": (0.5, 0.1), "spearman": (0.5, 0.1), "oov": 0.0, "attr": "count"},
        **{"log_evaluate_word_pairs.pairs": "pairs.tsv"},
        **{
            "Protocol.name": "default",
            "probe.texts": None,
            "Diagnostics.texts": None,
            "downstream": None,
        },
        **{"stats.a": x, "stats.b": y, "values": z, "p_values": [0.1, 0.2], "n": 50},
        **{"only_a": 3, "only_b": 5, "accuracy": 0.5, "rho": 0.5, "between": 0.4},
        **{f"{f}.{name}": 0.5 for f in ("steiger", "williams", "zou_interval") for name in "ab"},
        **{"similarities": abs(VECTORS), "vectors": VECTORS, "stats.features": abs(VECTORS[::-1])},
        **{
            "stats.senses": VECTORS[:2],
            "context": VECTORS[2],
            "first": VECTORS[:2],
            "second": VECTORS[3:6],
        },
    }


def callables():
    for name, thing in interface.exported():
        # The transformer checks when and as scikit-learn requires, and has tests of its own.
        if not interface.is_ours(thing) or name == "fastsim.KNeighborsTransformer":
            continue
        result = inspect.isclass(thing) and issubclass(thing, Exception | tuple)
        if not result and not NOT_CALLED.match(name):
            yield name
        for member, method in interface.members(thing).items() if inspect.isclass(thing) else ():
            if inspect.isfunction(method) and inspect.isroutine(getattr(thing, member)):
                takes_something = len(inspect.signature(method).parameters) > 1
                if takes_something and not (method.__doc__ or "").startswith(NEVER_CALLED):
                    yield f"{name}.{member}"


def prepared(name, good):
    """The function, its parameters' names, and arguments with which it works."""
    function = fastsim
    *parents, last = name.split(".")[1:]
    for parent in parents:
        function = getattr(function, parent)
        if inspect.isclass(function):
            function = good[parent] if parent in good else function()
    function = getattr(function, last)
    listed = inspect.signature(function).parameters.values()
    names = [p.name for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    arguments = {}
    for each in names:
        keys = [f"{scope}.{each}" for scope in (".".join([*parents, last]), last, *parents)]
        keys.append(each)
        if key := next(filter(good.__contains__, keys), None):
            arguments[each] = good[key]
    return function, names, arguments


def outcome(function, arguments):
    try:
        listed = inspect.signature(function).parameters
        places = [name for name in arguments if listed[name].kind.name == "POSITIONAL_ONLY"]
        named = {name: value for name, value in arguments.items() if name not in places}
        result = function(*map(arguments.get, places), **named)
        if inspect.isgenerator(result):
            next(result, None)
    except Exception as error:
        return error
    return None


def must_refuse(name, parameter):
    """List the values that are wrong for this parameter whatever the other arguments are."""
    for names, kind in KIND_OF_NAME.items():
        if re.search(rf"\.({names})$", f"{name}.{parameter.name}"):
            return REFUSED[kind]
    annotation = parameter.annotation
    shown = annotation.__name__ if type(annotation) is type else str(annotation)
    kind = KIND_OF_ANNOTATION.get(shown.removesuffix(" | None"), "collection")
    needed = parameter.default is parameter.empty or parameter.default is True
    return REFUSED[kind] + [None] * (needed and not shown.endswith("None"))


def fault(error, parameter, value):
    if error is None:
        return "accepted"
    if not isinstance(error, fastsim.FastsimError):
        return f"raw {type(error).__name__}: {error}"
    others = [words for names, words in CALLED.items() if re.fullmatch(names, parameter)]
    shown = [re.escape(repr(value)), re.escape(str(value))] if len(str(value)) > 3 else []
    names = [rf"\b{parameter.removesuffix('s').replace('_', '.')}", *others, *shown, "been closed"]
    return None if re.search("|".join(names), str(error), re.I) else f"unnamed: {error}"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(*arguments, **options):
        raise OSError("these tests use no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("fastsim.plot.canvas._painted", lambda *_: Mock())  # drawing is slow
    monkeypatch.setattr("fastsim.plot.canvas.figure_bytes", lambda *_: b"a figure")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setenv("FASTSIM_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        yield


@pytest.mark.parametrize("name", list(callables()))
def test_wrong_arguments(name, good):
    function, parameters, arguments = prepared(name, good)

    @functools.cache
    def usual():
        """How the good arguments fare. Some calls are slow, so this is asked only when needed."""
        error = outcome(function, arguments)
        if error is None or (MAY_REFUSE.match(name) and isinstance(error, fastsim.FastsimError)):
            return str(error)
        raise AssertionError(f"give {name} arguments that work, in the fixture `good`") from error

    if not TRIED:
        usual()
    faults = []
    for parameter in parameters:
        wrong = must_refuse(name, inspect.signature(function).parameters[parameter])
        odd = random.Random(f"{name} {parameter}").sample(ODD, TRIED or len(ODD))
        for place, value in enumerate(wrong + odd):
            if parameter == "draws" and value is HUGE:  # not wrong, only endless
                continue
            given = good[CLOSED] if value is CLOSED else value
            error = outcome(function, arguments | {parameter: given})
            if error is None and place >= len(wrong):
                continue
            found = fault(error, parameter, value)
            if found and (error is None or str(error) != usual()):
                faults.append(
                    f"{name}({parameter}={' '.join(repr(value).split()):.40}) {found!r:.150}"
                )
    assert not faults, "\n".join(faults)


def test_text_is_no_flag(good, tmp_path):
    (tmp_path / "v.txt").write_text("mine")
    with pytest.raises(fastsim.FastsimError, match="overwrite must be True or False, not 'no'"):
        fastsim.export(good["store"], "v.txt", overwrite="no")
    assert (tmp_path / "v.txt").read_text() == "mine"


@pytest.mark.parametrize("yes", [True, 1, np.True_, np.int8(1), np.array(True)])
def test_a_flag_may_be_one_or_come_from_numpy(good, tmp_path, yes):
    (tmp_path / "v.txt").touch()
    assert fastsim.export(good["store"], "v.txt", overwrite=yes).stat().st_size
