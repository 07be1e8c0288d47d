"""The pictures show the right numbers, under labels that can be read and that stay text."""

import itertools
import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, spearmanr

import fastsim
from fastsim import plot
from fastsim.cli.main import main

ODD = ["$x$", "_a", "<b>", "a&b", "$\\frac$", "слово", "λέξη", "猫", "\x1b[31m"]
WORDS = [f"word{'m' * (row % 7)}{row}" for row in range(100)]
RANDOM = np.random.default_rng(0)
# Three tight clusters, so that labels have to make way for each other.
VECTORS = np.eye(8)[np.arange(109) % 3] + 0.1 * RANDOM.normal(size=(109, 8))
KINDS = {word: "abc"[row % 3] for row, word in enumerate(WORDS)}
TEN = WORDS[:10]
TRUE = pdist(VECTORS[:10], "cosine")


@pytest.fixture(scope="module")
def store(make_store):
    return make_store(VECTORS, WORDS + ODD)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rated(words=TEN, ratings=-TRUE):
    pairs = pd.DataFrame(itertools.combinations(words, 2), columns=["word1", "word2"])
    return pairs.assign(rating=ratings)


def texts(artists):
    return [artist.get_text() for artist in artists]


def assert_legible(axes):
    """No two of the figure's texts overlap as they are rendered, and none is cut off."""
    figure = axes.figure
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    shown = [*axes.texts, axes.title, axes.xaxis.label, axes.yaxis.label]
    shown += [text for key in figure.legends for text in key.get_texts()]
    shown += [t for t in axes.get_xticklabels() + axes.get_yticklabels() if t.get_text() in WORDS]
    shown = [text for text in shown if text.get_text()]
    boxes = [text.get_window_extent(canvas.get_renderer()) for text in shown]
    for (a, first), (b, second) in itertools.combinations(zip(shown, boxes, strict=True), 2):
        assert not first.overlaps(second), texts([a, b])
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    return min(text.get_fontsize() for text in shown)


@pytest.mark.parametrize(
    ("draw", "size"), [(plot.map, 100), (plot.tree, 100), (plot.matrix, 100), (plot.matrix, 6)]
)
def test_labels_do_not_overlap(store, draw, size):
    axes = draw(store, WORDS[:size], groups=KINDS)
    assert sorted(texts(axes.texts if draw is plot.map else axes.get_yticklabels())) == sorted(
        WORDS[:size]
    )
    assert axes.get_xlabel() and axes.get_ylabel()
    assert assert_legible(axes) >= 5


@pytest.mark.parametrize("draw", [plot.map, plot.tree])
def test_labels_fit_the_users_own_axes_even_after_a_change(store, draw):
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    before = dict(matplotlib.rcParams)
    assert draw(store, WORDS[:24], ax=axes) is axes
    assert dict(matplotlib.rcParams) == before
    figure.set(size_inches=(5.5, 3), dpi=150)
    assert_legible(axes)


def test_words_with_one_vector_are_all_named(make_store):
    axes = plot.map(make_store(np.ones((12, 3)), WORDS[:12]), WORDS[:12])
    assert len(axes.texts) == 12 and assert_legible(axes) >= 5


def test_a_map_of_a_plane_is_exact(make_store):
    points = RANDOM.normal(size=(10, 2))
    flat = make_store(points @ np.linalg.qr(RANDOM.normal(size=(5, 2)))[0].T, TEN)
    axes = plot.map(flat, TEN, metric="euclidean")
    assert_allclose(pdist(axes.collections[0].get_offsets()), pdist(points), atol=1e-3)
    assert "100%" in axes.get_title() and axes.get_aspect() == 1


def test_a_map_says_what_it_keeps(store):
    axes = plot.map(store, TEN)
    assert texts(axes.texts) == TEN
    mapped = pdist([text.xy for text in axes.texts])
    share, stress = map(float, re.findall(r"[\d.]+", axes.get_title()))
    assert share == int(100 * pearsonr(mapped, TRUE).statistic ** 2)
    assert stress == round(np.sqrt(((mapped - TRUE) ** 2).sum() / (TRUE**2).sum()), 2)


def test_a_tree_joins_words_where_scipy_does(store):
    axes = plot.tree(store, TEN)
    joins = linkage(TRUE, "average")
    elbows = [segment[-1] for segment in axes.collections[0].get_segments()[::2]]
    assert_allclose([x for x, _ in elbows], joins[:, 2], atol=1e-6)
    labels = texts(axes.get_yticklabels())
    assert elbows[0][1] == np.mean([labels.index(TEN[int(at)]) for at in joins[0, :2]])
    assert len(list(itertools.groupby(labels, KINDS.get))) == 3
    assert f" {int(100 * cophenet(joins, TRUE)[0] ** 2)}%" in axes.get_title()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_matrix_has_each_pairs_score_with_like_words_together(store, metric):
    axes = plot.matrix(store, TEN, metric=metric)
    labels = texts(axes.get_yticklabels())
    assert labels == texts(axes.get_xticklabels())
    assert len(list(itertools.groupby(labels, KINDS.get))) == 3
    true = squareform(pdist(VECTORS[[WORDS.index(label) for label in labels]], metric))
    true = true if metric == "euclidean" else 1 - true
    np.fill_diagonal(true, np.nan)
    assert_allclose(axes.images[0].get_array().filled(np.nan), true, atol=1e-6)
    assert axes.texts[0].get_text() == f"{true[0, 1]:.2f}"


@pytest.mark.parametrize("distances", [False, True])
def test_a_scatter_names_the_worst_misses(store, distances):
    ratings = TRUE.copy()
    wrong = [TRUE.argmin(), TRUE.argmax()]
    ratings[wrong] = ratings[wrong[::-1]]
    table = rated(ratings=ratings if distances else -ratings)
    with pytest.warns(fastsim.FastsimWarning, match="zzz"):
        more = pd.DataFrame([(TEN[0], "zzz", 0.5)], columns=table.columns)
        axes = plot.scatter(store, pd.concat([table, more]), misses=2, distances=distances)
    assert set(texts(axes.texts)) == {f"{a} – {b}" for a, b, _ in table.to_numpy()[wrong]}
    assert_allclose(axes.collections[0].get_offsets(), np.c_[1 - TRUE, table["rating"]], atol=1e-6)
    assert f"{spearmanr(TRUE, ratings).statistic:.3f}, on 45 of 46 pairs" in axes.get_title()


def test_a_scatter_has_the_rho_of_evaluate_and_legible_names(store):
    table = rated(WORDS[:15], RANDOM.normal(size=105).round(1))
    table.loc[105] = WORDS[1], WORDS[0], 3.0  # a pair in its other order counts by itself
    axes = plot.scatter(store, table, misses=15)
    score = fastsim.evaluate(store, [table], draws=0).scores["score"][0]
    assert f"{score:.3f}, on 106 pairs" in axes.get_title()
    assert len(axes.texts) == 15 and assert_legible(axes) >= 5


@pytest.mark.parametrize("kind", ["map", "tree", "matrix", "scatter"])
def test_words_stay_text_in_svg(store, kind):
    if kind == "scatter":
        table = pd.DataFrame({"word1": ODD, "word2": WORDS[:9], "rating": range(9)})
        axes = plot.scatter(store, table, misses=9, output="x.svg")
    else:
        groups = {"_g": ODD[:4], "$g$": ODD[4:]}
        axes = getattr(plot, kind)(store, groups=groups, output="x.svg")
        assert texts(axes.figure.legends[0].get_texts()) == list(groups)
    if kind == "tree":
        with warnings.catch_warnings(action="ignore"):  # of a script that no installed font has
            axes.figure.savefig("own.svg")
    for file in [Path("x.svg"), *Path().glob("own.svg")]:
        shown = [node.text for node in ElementTree.parse(file).findall(".//{*}text")]
        assert {*ODD[:-1], r"\x1b[31m"} <= {text.partition(" – ")[0] for text in shown}


def test_a_pdf_has_fonts_and_says_if_none_has_a_letter(make_store):
    words = ["слово", "$x$", "\U000f0041"]
    with pytest.warns(fastsim.FastsimWarning, match="no font .* has '\U000f0041'.* Save as .svg"):
        plot.map(make_store(np.eye(3), words), words, output="x.pdf")
    content = Path("x.pdf").read_bytes()
    assert b"/ToUnicode" in content and b"/Type3" not in content


def test_groups_in_any_form_give_the_same_colours(store):
    six = WORDS[:6]
    names = ["Cats", "Dogs", "Caf\u00e9", "CATS", "Dogs", "Cafe\u0301"]
    table = pd.DataFrame({"category": names, "word": six})
    table.to_csv("groups.csv", index=False, sep=";", encoding="utf-8-sig")
    table.to_csv("bare.csv", index=False, header=False)
    Path("words.txt").write_text("\n".join(six))
    for words, groups in [
        (six, names),
        (None, dict(zip(six, names, strict=True))),
        (None, "groups.csv"),
        (None, "bare.csv"),
        (Path("words.txt"), table),
    ]:
        axes = plot.map(store, words, groups=groups)
        key = axes.figure.legends[0]
        assert texts(axes.texts) == six and texts(key.get_texts()) == names[:3]
        marks = [matplotlib.colors.to_rgba(mark.get_color()) for mark in key.legend_handles]
        assert len(set(marks)) == 3
        assert_allclose(axes.collections[0].get_facecolors(), marks * 2)


def test_unknown_words_may_be_skipped_and_need_no_group(store):
    with pytest.warns(fastsim.FastsimWarning, match="zzz"):
        axes = plot.map(store, ["zzz", *TEN[:2], TEN[0]], groups=KINDS, unknown="skip")
    assert texts(axes.texts) == TEN[:2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"words": [*TEN, "zzz"]}, "zzz"),
        ({"words": TEN[:1]}, "at least 2 words"),
        ({"words": list(map(str, range(501)))}, "room for 500 words"),
        ({"words": None}, "give the words"),
        ({"groups": {TEN[0]: "a"}}, f"{TEN[1]}' has none"),
        ({"groups": {"a": TEN, "b": TEN[:1]}}, "has 'a' and 'b'"),
        ({"metric": "dot"}, "no distances"),
        ({"output": "x.jpg"}, "must end in .pdf"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(store, arguments, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        plot.tree(store, **{"words": TEN, "output": "x.svg"} | arguments)
    assert not list(Path().iterdir())


def test_ratings_that_are_all_alike_are_refused(store):
    with pytest.raises(fastsim.FastsimError, match="differ in rating"):
        plot.scatter(store, rated().assign(rating=[1, 2] + [np.nan] * 43).dropna())


def test_a_model_stands_for_a_store(store):
    class Model:
        def encode(self, texts):
            return VECTORS[[WORDS.index(text) for text in texts]]

    assert plot.tree(Model(), TEN).get_title() == plot.tree(store, TEN).get_title()
    assert "ρ = 1.000" in plot.scatter(Model(), rated()).get_title()


def test_the_commands(store):
    def run(kind, *more):
        return CliRunner().invoke(main, ["plot", kind, str(store.path), *more])

    Path("words.txt").write_text("\n".join(TEN[2:]))
    done = run("map", *TEN[:2], "--from", "words.txt", "-o", "map.svg")
    assert done.stdout == f"Wrote map.svg. {plot.map(store, TEN, output='same.svg').get_title()}\n"
    assert Path("map.svg").read_bytes() == Path("same.svg").read_bytes()
    pd.Series(KINDS)[:4].to_excel("groups.xlsx", header=False)
    assert run("matrix", "--groups", "groups.xlsx", "-o", "m.png").stdout == "Wrote m.png\n"
    rated().to_csv("rated.csv", index=False)
    assert "ρ = 1.000, on 45 pairs" in run("scatter", "rated.csv", "-o", "s.pdf").stdout
    assert "Give some words" in run("tree", "-o", "t.svg").stderr
