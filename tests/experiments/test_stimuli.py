import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastsim
from fastsim.experiments.lexicon import relatives

BANDS = {"related": (0.6, 1), "middling": (0.2, 0.4), "unrelated": (-0.1, 0.15)}
MATCH = {"length": 0, "zipf": 0.3}


@pytest.fixture(scope="module")
def lexicon(vectors):
    zipf = np.random.default_rng(2).uniform(2, 5, len(vectors)).round(2)
    return pd.DataFrame({"word": list(vectors), "zipf": zipf, "class": "noun"})


@pytest.fixture(scope="module")
def targets(vectors):
    return ["cup", *list(vectors)[20:50]]


@pytest.fixture(scope="module")
def found(store, targets, lexicon):
    return fastsim.stimuli(store, targets, BANDS, lexicon=lexicon, match=MATCH, seed=3, missing=[])


def test_every_constraint_holds(found, targets, lexicon, cosine):
    items, zipf = found.items, dict(zip(lexicon["word"], lexicon["zipf"], strict=True))
    assert list(items) == ["target", "condition", "word", "similarity", "zipf", "length"]
    assert sorted({*items["target"]} | {*found.unmatched["target"]}) == sorted(targets)
    assert len(items) == 3 * (len(targets) - len(found.unmatched)) > 60
    assert items["word"].str.lower().is_unique and not items["word"].str.lower().isin(targets).any()
    for target, own in items.groupby("target"):
        assert list(own["condition"]) == list(BANDS) and target + "s" not in list(own["word"])
        assert len({len(word) for word in own["word"]} | {*own["length"]}) == 1
        assert list(own["zipf"]) == [zipf[word] for word in own["word"]]
        assert np.ptp(own["zipf"]) <= 0.3 + 1e-12
        for word, score, (low, high) in zip(
            own["word"], own["similarity"], BANDS.values(), strict=True
        ):
            assert low <= score <= high and score == pytest.approx(cosine(target, word))


def test_the_seed_alone_decides(found, store, targets, lexicon, tmp_path):
    lexicon.to_csv(tmp_path / "lexicon.csv", sep=";", decimal=",", index=False)
    options = {"lexicon": tmp_path / "lexicon.csv", "match": MATCH, "memory": "8MB", "threads": 1}
    options["missing"] = []
    assert fastsim.stimuli(store, targets, BANDS, seed=3, **options).items.equals(found.items)
    assert not fastsim.stimuli(store, targets, BANDS, seed=4, **options).items.equals(found.items)


def test_balance(found):
    wide = found.items.pivot(index="target", columns="condition", values="zipf")
    line = found.balance.set_index(["variable", "condition"]).loc["zipf", "unrelated"]
    assert list(line[["mean", "sd"]]) == pytest.approx(list(wide["unrelated"].agg(["mean", "std"])))
    assert line["p"] == pytest.approx(stats.ttest_rel(wide["unrelated"], wide["related"]).pvalue)


def test_what_stopped_each_target(make_store):
    axes = np.eye(5)
    words = {"a": 0, "b": 0, "c": 1, "d": 2, "e": 3, "cat": 0, "lengthy": 1, "ds": 2, "dog": 4}
    store = make_store(axes[list(words.values())], words)
    bands = {"near": (0.5, 1), "far": (-0.1, 0.1)}
    found = fastsim.stimuli(store, [*"abcde", "zzz"], bands, match={"length": 0})
    assert list(found.items["word"]) == ["cat", "dog"]
    stopped = ["no word twice", "match length", "band near", "band near", "unknown"]
    assert list(found.unmatched["constraint"]) == stopped


@pytest.mark.filterwarnings("ignore:targets. stand-ins")
def test_variants_and_targets_can_be_allowed(store):
    def picked(targets, lexicon, **allowed):
        found = fastsim.stimuli(store, targets, {"any": (-1, 1)}, lexicon=lexicon, **allowed)
        return list(found.items["word"])

    with pytest.warns(fastsim.FastsimWarning, match="no target has a complete set.*band any"):
        assert picked(["cup", "tea pot"], ["cup", "Cup", "tea pot"]) == []
    assert picked(["cup"], ["cup", "cups", "mug"]) == ["mug"]
    assert picked(["cup"], ["cup", "Cup"], allow_variants=True) == ["Cup"]
    assert picked(["cup", "mug"], ["cup", "mug"], allow_targets=True) == ["mug", "cup"]


@pytest.mark.parametrize(
    "family",
    ["walk walks walked walking", "bake baked baking", "stop stopped stopping", "city cities",
     "box boxes", "wolf wolves", "lie lying lied", "happy happier happiest", "go goes going"],
)  # fmt: skip
def test_inflections(family):
    for word in family.split():
        assert set(family.split()) <= relatives(word) and "walkway" not in relatives(word)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"bands": {"related": (0.5, 0.2)}}, "band 'related'.*is empty"),
        ({"bands": {"related": (45, 100)}}, "band 'related'.*is empty"),
        ({"bands": {}}, "bands is empty"),
        ({"match": {"freq": 1}}, "no column 'freq'.*'zipf'"),
        ({"match": {"class": 1}}, "'class' holds categories"),
        ({"match": {"zipf": -1}}, "zipf"),
        ({"lexicon": ["mug"]}, "to match on 'zipf'"),
        ({"lexicon": pd.DataFrame({"a": ["mug"], "b": "cup", "zipf": [1]})}, "no column 'word'"),
        ({"lexicon": pd.DataFrame({"word": "mug", "zipf": [1, 2]})}, "'mug' is listed again"),
        ({"targets": ["tea", "TEA"]}, "'tea' and 'TEA'"),
    ],
)
def test_bad_input_is_named(store, lexicon, changed, message):
    usual = {"targets": ["cup"], "bands": BANDS, "lexicon": lexicon, "match": MATCH}
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.stimuli(store, **usual | changed)


def test_the_command_writes_all_three_tables(found, store, targets, lexicon, run):
    lexicon.to_csv("lexicon.csv", index=False)
    options = [f"--band={name}={low},{high}" for name, (low, high) in BANDS.items()]
    options += [
        "--lexicon",
        "lexicon.csv",
        "--match",
        "length=0",
        "--match",
        "zipf=0.3",
        "--seed",
        "3",
        "-o",
        "s.xlsx",
    ]
    assert repr(found) in run("stimuli", store.path, *targets, *options).output
    sheets = pd.read_excel("s.xlsx", None, keep_default_na=False, dtype=object)
    assert list(sheets) == ["items", "balance", "unmatched"]
    assert list(sheets["items"]["word"]) == list(found.items["word"])


@pytest.fixture(scope="module")
def leaning(make_store):
    """A store and lexicon in which the targets' neighbours are the more frequent words."""
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 8))
    values[:80, 0] += 4
    words = [f"w{row}" + "x" * (row % 4) for row in range(len(values))]
    zipf = (3.5 + 0.6 * values[:, 0] + random.normal(0, 0.4, len(words))).round(2)
    return make_store(values, words), words[:80], pd.DataFrame({"word": words, "zipf": zipf})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("match", [{"zipf": 0.3}, {"zipf": 0.3, "length": 1}])
def test_the_means_agree(leaning, seed, match):
    store, targets, lexicon = leaning
    found = fastsim.stimuli(store, targets, BANDS, lexicon=lexicon, match=match, seed=seed)
    items = found.items
    assert len(items) == 3 * len(targets) and items["word"].is_unique
    for name, most in match.items():
        assert np.ptp(items.groupby("condition")[name].mean()) <= 0.01
        assert items.groupby("target")[name].agg(np.ptp).max() <= most + 1e-12
    for condition, band in BANDS.items():
        assert items["similarity"][items["condition"] == condition].between(*band).all()
    said = float(repr(found).split("at most ")[1].split()[0])
    assert 0 <= said - np.ptp(items.groupby("condition")["zipf"].mean()) + 1e-9 < 1.1e-4


def test_excluded_words_are_never_chosen(found, store, targets, tmp_path):
    barred = [word.upper() for word in found.items["word"]]
    (tmp_path / "barred.txt").write_text("\n".join(barred), "utf-8")
    for exclude in (barred, set(barred), tmp_path / "barred.txt", str(tmp_path / "barred.txt")):
        items = fastsim.stimuli(store, targets, BANDS, exclude=exclude).items
        assert len(items) > 60 and not items["word"].str.upper().isin(barred).any()
    with pytest.raises(FileNotFoundError, match="or a list of words"):
        fastsim.stimuli(store, targets, BANDS, exclude="bared.txt")


def test_counterbalanced_lists(leaning):
    store, targets, lexicon = leaning
    given = {"lexicon": lexicon, "match": {"zipf": 0.3}}
    items = fastsim.stimuli(store, targets, BANDS, counterbalance=True, **given).items
    plain = fastsim.stimuli(store, targets, BANDS, **given).items
    pd.testing.assert_frame_equal(items.drop(columns="list"), plain)
    assert (pd.crosstab(items["target"], items["list"])[[1, 2, 3]] == 1).all(axis=None)
    assert set(pd.crosstab(items["condition"], items["list"]).to_numpy().flat) == {26, 27}
    assert np.ptp(items.groupby(["list", "condition"])["zipf"].mean()) < 0.15
    with pytest.warns(fastsim.FastsimWarning, match="no target"):
        none = fastsim.stimuli(store, targets, {"same": (0.9999, 1)}, counterbalance=True)
    assert none.items["list"].empty
