import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim_store.names import published
from fastsim_store.sources.base import Source

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

TRIALS = pd.DataFrame({"cue": "cup", "response": ["mug", "Tea", "tea pot", "zzz", "", "zero"]})
BANDS = {"near": (0.5, 1), "far": (-0.2, 0.2)}


class Letters:
    name = "letters"

    def encode(self, texts):
        return np.array([[1 + text.count(letter) for letter in "aeiouw123"] for text in texts], "f")


@pytest.fixture(scope="module")
def judged(vectors):
    words = [*list(vectors)[11:23], "zzz"]
    values = np.random.default_rng(0).random((len(words), len(words)))
    return pd.DataFrame(values + values.T, words, words)


def check(paragraph, said=(), unsaid=()):
    assert [text for text in said if text not in paragraph] == [], paragraph
    assert [text for text in unsaid if text in paragraph] == [], paragraph


def test_score(store):
    said = [
        f"fastsim {fastsim.__version__}",
        f"301 words, 8 dimensions, checksum {store.raw.identity[:16]}",
        "Of the 11 texts looked up, 8 were found as typed, 1 was found after a change of case",
        "1 was taken as the mean of the words' vectors and 1 was not found",
        "We used 3 of 6 rows (left out: 1 missing, 1 not found, 1 with a flat vector).",
    ]
    unsaid = ["subwords", "rank", "Density", "Neighbours", "model", str(store.path.parent)]
    check(fastsim.score(store, TRIALS).attrs["methods"], said, unsaid)
    other = fastsim.score(
        store, TRIALS, lookup="exact", metric="dot", rank=True, among=50, missing=["zzz"]
    )
    said = ["dot product", "The rank", "among 50 words", "Cells with zzz", "2 missing, 2 not found"]
    check(other.attrs["methods"], said, ["cosine", "change of case", "mean of", "Density"])


def test_vectors_are_named_by_where_they_came_from(store, tmp_path):
    table = published()["glove.6B.50d"]
    for origin, said in [("hf://some/table", "hf://some/table"), (table.address, table.name)]:
        blocks = iter([([b"cup", b"mug"], np.eye(2, dtype="f"))])
        made = fastsim.convert(Source(blocks, "text", origin), tmp_path / "v.h5", overwrite=True)
        if origin == table.address:
            made.report.options["member"] = table.member
        check(fastsim.score(made, TRIALS).attrs["methods"], [f"the published vectors {said}"])
        made.close()
    derived = fastsim.transform(store, tmp_path / "unit.h5", unit=True)
    both = fastsim.score({"plain": store, "unit": derived}, TRIALS).attrs["methods"]
    check(both, ["derived from another store", "rows in plain", "rows in unit"], ["published", "/"])


@pytest.mark.parametrize("measure", ["dat", "forward_flow", "switches", "dsi"])
def test_a_model_is_named_in_place_of_a_checksum(measure):
    sheet = pd.DataFrame({"id": 1, "word": ["tea", "Moon", "ice cream", "wow", "tutu"]})
    keywords = {"count": 3, "valid": False} if measure == "dat" else {}
    found = fastsim.measure(Letters(), sheet, measure, **keywords)
    assert found[measure].notna().all() and not found["unknown"].any()
    said = ["sentence model the Python object", "encoded by the model"]
    check(found.attrs["methods"], said, ["dimensions", "vocabulary", "found as typed"])


def test_measure(store):
    sheet = pd.DataFrame(
        {"id": [1] * 4 + [2] * 2, "word": ["cup", "cup", "Tea", "mug", "pot", "zzz"]}
    )
    dat = fastsim.measure(store, sheet, "dat", count=3, valid=["cup", "tea", "mug", "pot"])
    said = ["first 3 valid", "a list of 4 words", "list was not used", "1 given before", "1 of the"]
    check(dat.attrs["methods"], said, ["authors' rule", "flow"])
    said = ["Gray", "No step was measured across"]
    check(fastsim.measure(store, sheet, "forward_flow").attrs["methods"], said, ["Olson"])
    joined = fastsim.measure(store, sheet.replace("zzz", "teapot"), "switches").attrs["methods"]
    check(joined, ["2 sets of answers (word), one for each id", "split into words (1)"])
    whole = fastsim.measure(store, sheet[:4], "dsi").attrs["methods"]
    check(whole, ["do not apply", "All 4 words were used"], ["no score", "No step", "Compounds"])


def test_stimuli(store, vectors):
    targets = [*list(vectors)[20:40], "zzz"]
    lexicon = pd.DataFrame({"word": [*vectors, "qqq"], "zipf": np.arange(len(vectors) + 1) % 7 / 7})
    lexicon.loc[1, "zipf"] = np.nan
    keywords = {"match": {"zipf": 0.3}, "exclude": ["tea", "qq"], "seed": 4, "missing": []}
    found = fastsim.stimuli(store, targets, BANDS, lexicon=lexicon, counterbalance=True, **keywords)
    said = [
        "near (0.5 to 1) and far (-0.2 to 0.2)",
        "300 words of a lexicon, after leaving out",
        "1 that lacked a vector and 1 that lacked a value",
        *("1 of them were on a list", "seed 4", "zipf (within 0.3)", "differed by at most"),
        *("We used 20 of 21 targets", "2 lists by a Latin square", "no target served"),
    ]
    check(found.methods(), said)
    plain = fastsim.stimuli(store, targets, BANDS, allow_targets=True).methods()
    check(plain, ["301 words"], ["matched", "exchanged", "Latin", "exclude", "no target served"])
    lone = fastsim.stimuli(store, targets[:1], BANDS, match={"length": 9}).methods()
    check(lone, ["differed by at most"], ["t test"])


def test_mantel(store, judged, tmp_path):
    plain = fastsim.mantel(store, judged, permutations=99, seed=2).methods()
    said = ["66 pairs of 12 words", "99 random permutations", "one-sided, for agreement; seed 2"]
    check(plain, [*said, "12 of 13 words"], ["partial", "groups", "two stores", "turned"])
    other = fastsim.transform(store, tmp_path / "other.h5", truncate=4)
    groups = {word: place % 3 for place, word in enumerate(judged)}
    keywords = {"other": other, "control": Letters(), "distances": True, "permutations": 99}
    full = fastsim.mantel(store, judged, groups=groups, alternative="two-sided", **keywords)
    said = ["judged distances", "partial", "within 3 groups", "jackknife", "cosine in letters"]
    check(full.methods(), [*said, other.raw.identity[:16]], ["one-sided"])
    check(fastsim.mantel(store, judged, **keywords).methods(), unsaid=["two stores"])


def test_the_commands_print_it_only_when_asked(store, judged, run):
    TRIALS.assign(id=1).to_csv("trials.csv", index=False)
    judged.to_csv("judged.csv")
    for name, *arguments in [
        ["score", "trials.csv"],
        ["measure", "trials.csv", "forward_flow"],
        ["stimuli", "cup", "--band", "any=-1,1", "--exclude", "mug", "--counterbalance"],
        ["mantel", "judged.csv", "--permutations", 9],
    ]:
        command = [name, store.path, *arguments]
        checksum = store.raw.identity[:16]
        assert checksum in run(*command, "--methods").stdout
        assert checksum not in run(*command).output
        piped = run(*command, "--methods", "--csv")
        assert checksum in piped.stderr and checksum not in piped.stdout
