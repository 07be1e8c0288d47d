import itertools
import json

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import experiments
from fastsim.experiments.sequences import earlier_distances
from fastsim.words.resolver import resolve

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

DAT = {"count": 3, "valid": False}


@pytest.fixture(scope="module")
def lists(vectors):
    random = np.random.default_rng(1)
    pool = [*list(vectors)[11:25], "cup", "Mug", "tea pot", "zzz", "", "NA", "zero"]
    return {f"{number:03}": random.choice(pool, 11).tolist() for number in range(30, 0, -1)}


@pytest.fixture
def wide(lists):
    rows = [[name, *words] for name, words in lists.items()]
    return pd.DataFrame(rows, columns=["id", *(f"word.{n}" for n in range(1, 12))])


@pytest.fixture
def long(wide):
    rows = wide.melt("id", var_name="trial", value_name="word")
    return rows.assign(trial=rows["trial"].str[5:])


def test_each_row_is_the_measure_of_that_list(store, lists, wide):
    dat = fastsim.measure(store, wide, "dat", **DAT)
    flow = fastsim.measure(store, wide, "forward_flow")
    fluency = fastsim.measure(store, wide, "switches")
    assert list(dat["id"]) == list(lists)
    for place, words in enumerate(lists.values()):
        alone = experiments.divergent_association(store, words, **DAT)
        np.testing.assert_equal(dat["dat"][place], float(alone))
        assert dat["used"][place] == alone.tally["scored"]
        assert dat["repeated"][place] == alone.tally["left_out"].get("repeated", 0)
        alone = experiments.forward_flow(store, words)
        np.testing.assert_equal(flow["forward_flow"][place], float(alone))
        marks = experiments.fluency_switches(store, words)["switch"].dropna()
        row = fluency.iloc[place]
        if marks.empty:
            assert row[["switches", "switch_rate", "cluster_size"]].isna().all()
        else:
            assert (row["switches"], row["switch_rate"]) == (marks.sum(), marks.mean())
            assert row["cluster_size"] == row["used"] / (marks.sum() + 1)
    for table in (dat, flow, fluency):
        assert (table.loc[:, "used":].iloc[:, :-1].sum(axis=1) == table["answers"]).all()
        assert table.attrs["tally"]["scored"] == table["used"].sum()


def test_why_answers_were_not_used(store, cosine):
    rows = {"id": "a", "word": ["cup", "CUP", "zzz", "NA", "pot", "tea", "mug", "cups"]}
    valid = ["cup", "tea", "mug", "cups"]
    row = fastsim.measure(store, pd.DataFrame(rows), "dat", count=3, valid=valid).iloc[0]
    pairs = itertools.combinations(valid[:3], 2)
    assert row["dat"] == pytest.approx(100 * np.mean([1 - cosine(*pair) for pair in pairs]))
    assert row["answers":].to_dict() == {
        **{"answers": 8, "used": 3, "missing": 1, "not_needed": 1, "too_few": 0, "repeated": 1},
        **{"unlisted": 1, "unknown": 1},
        "passed_over": "CUP (repeated); zzz (unknown); pot (unlisted)",
    }


def test_semantic_integration(store, cosine):
    texts = pd.DataFrame({"story": ["Tea, cup and tea. Mug!", "cup", None]}, index=[5, 6, 7])
    with pytest.warns(fastsim.FastsimWarning, match="2 of 3 participants"):
        found = fastsim.measure(store, texts, "dsi")
    pairs = itertools.combinations(["tea", "cup", "tea", "mug"], 2)
    assert found["dsi"][0] == pytest.approx(np.mean([1 - cosine(*pair) for pair in pairs]))
    counts = found[["row", "words", "used", "unknown", "too_few", "missing"]].to_numpy().tolist()
    assert counts == [[5, 5, 4, 1, 0, 0], [6, 1, 0, 0, 1, 0], [7, 1, 0, 0, 0, 1]]


def test_distances_do_not_depend_on_the_budget(store, vectors, cosine):
    lengths = [*np.random.default_rng(0).integers(1, 9, 200), 300, 2]
    earlier = np.concatenate(list(map(np.arange, lengths)))
    words = np.random.default_rng(1).choice(list(vectors)[11:], len(earlier)).tolist()
    found = resolve(store, words)
    whole = earlier_distances(found, earlier, 2**28)
    for place in range(0, len(words), 37):
        before = words[place - earlier[place] : place]
        assert whole[place] == pytest.approx(sum(1 - cosine(words[place], w) for w in before))
    np.testing.assert_array_equal(earlier_distances(found, earlier, 2**21 + 2**14), whole)


def test_every_form_of_the_sheet_gives_the_same(store, wide, long, tmp_path):
    expected = fastsim.measure(store, wide, "forward_flow", by="id", columns=list(wide)[1:])
    (tmp_path / "titled.csv").write_text(
        "My study\n\n" + long.to_csv(index=False, sep=";") + ";;\n"
    )
    wide.to_excel(tmp_path / "wide.xlsx", index=False)
    halves = [half.to_csv(index=False) for half in (wide[:9], wide[9:])]
    (tmp_path / "joined.csv").write_text("".join(halves))
    shuffled = pd.concat([long[:30], long[30:].sample(frac=1, random_state=0)])
    for table, keywords in [
        (long, {}),
        (long.assign(item1="3", item2="4"), {}),
        (shuffled, {"order": "trial"}),
        (wide[sorted(wide)], {"columns": "WORD*"}),
        (wide.replace("NA", "skip"), {"missing": ["skip"]}),
        *((tmp_path / name, {}) for name in ("titled.csv", "wide.xlsx", "joined.csv")),
    ]:
        found = fastsim.measure(store, table, "forward_flow", **keywords)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_column_type=False)


def test_several_lists_of_one_participant(store, long):
    rows = long.sort_values("id", kind="stable").rename(columns={"id": "session"}).assign(id=1)
    with pytest.warns(fastsim.FastsimWarning, match="'session' changes within one 'id'"):
        fastsim.measure(store, rows, "switches", by="id")
    assert len(fastsim.measure(store, rows, "switches", by=["id", "session"])) == 30


def test_a_row_with_no_id_is_its_own_participant(store, wide, long):
    found = fastsim.measure(store, wide.assign(id=["", "", *wide["id"][2:]]), "dsi")
    np.testing.assert_array_equal(found["dsi"], fastsim.measure(store, wide, "dsi")["dsi"])
    initials = long.replace({"id": {"030": "NA"}})
    with pytest.raises(fastsim.InputError, match="If NA or the like is a name"):
        fastsim.measure(store, initials, "dsi")
    assert fastsim.measure(store, initials, "dsi", missing=[])["id"][0] == "NA"


def test_sheets_that_are_refused(store, wide, long):
    for table, keywords, message in [
        (pd.concat([wide, wide[:1]]), {}, "row 30 has the same 'id' as row 0"),
        (long.assign(id=long["id"].mask(long.index > 0)), {}, "an answer but no 'id'"),
        (long, {"order": "word", "columns": "trial"}, "must be a number"),
        (wide, {"order": "word.1", "columns": "word.2,word.3"}, "one column of answers"),
        (wide, {"columns": "word.1"}, "only one answer"),
        (wide, {"by": "who"}, "no column 'who'"),
        (wide, {"columns": "r*"}, r"no column 'r\*'"),
        (wide, {"columns": "id,word.1"}, "named twice"),
        (wide[["id"]], {}, "name the answers' columns"),
        (wide[:0], {}, "no answers"),
        (wide.rename(columns={"id": "used"}), {"by": "used"}, "a column of the result"),
        (wide, {"count": 3}, "are for"),
    ]:
        with pytest.raises(fastsim.InputError, match=message):
            fastsim.measure(store, table, "switches", **keywords)
    with pytest.raises(fastsim.InputError, match="one of dat, forward_flow"):
        fastsim.measure(store, wide, "creativity")


def test_the_command(store, wide, run):
    wide.assign(id=["=1+1", *wide["id"][1:]]).to_csv("in.csv", index=False)
    command = ["measure", store.path, "in.csv", "dat", "--any-word", "--count", 3]
    expected = fastsim.measure(store, wide, "dat", **DAT)
    printed = run(*command, "--json")
    values = pd.DataFrame(json.loads(printed.stdout))["dat"]
    np.testing.assert_allclose(values, expected["dat"])
    assert str(expected.attrs["tally"]) in printed.stderr
    assert "Wrote 30 rows" in run(*command, "--by", "id", "-o", "out.csv").stdout
    saved = pd.read_csv("out.csv", dtype={"id": str})
    assert list(saved["id"][:2]) == ["'=1+1", "029"]
    np.testing.assert_allclose(saved["dat"], expected["dat"])


@pytest.mark.parametrize("form", ["wide", "long"])
@pytest.mark.parametrize(
    "around", ["```csv\n{}```\n", "{}Total,30\n", "{}\nMean,2.5,3\nGesamt,,7\n", "```\n{}Sum\n```"]
)
def test_fences_and_totals_are_no_participants(store, request, tmp_path, form, around):
    text = request.getfixturevalue(form).to_csv(index=False, lineterminator="\n")
    (tmp_path / "clean.csv").write_text(text)
    (tmp_path / "pasted.csv").write_text(around.format(text))
    clean = fastsim.measure(store, tmp_path / "clean.csv", "forward_flow")
    pasted = fastsim.measure(store, tmp_path / "pasted.csv", "forward_flow")
    pd.testing.assert_frame_equal(pasted, clean)
    assert pasted.attrs == clean.attrs


def test_a_total_is_left_out_aloud_but_a_participant_of_that_name_stays(store, tmp_path):
    text = "```\nid,cue,response\nSum,cup,mug\nTotal,1,1\n```\n"
    (sheet := tmp_path / "in.csv").write_text(text)
    with pytest.warns(fastsim.FastsimWarning, match="left out line 4"):
        found = fastsim.measure(store, sheet, "forward_flow", columns=["cue", "response"])
    assert list(found["id"]) == ["Sum"]
    scored = fastsim.score(store, sheet, output=tmp_path / "out.csv")
    assert [tally["rows"] for tally in scored.attrs["coverage"].values()] == [1]
    copied = (tmp_path / "out.csv").read_text().splitlines()
    assert all(map(str.startswith, copied, text.splitlines())) and copied[4:] == ["```"]
