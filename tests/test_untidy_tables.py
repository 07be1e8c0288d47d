"""Tables as surveys, statistics packages and people leave them: with codes, gaps and extra rows."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastsim
from fastsim.cli.main import main
from fastsim.datasets import read_task
from fastsim.experiments import extend_norms
from fastsim_store.text.word_lists import read_groups, read_words

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")

# Each word's angle to cat, in degrees.
ANGLES = {"cat": 0, "dog": 11.5, "car": 45, "sky": 90, "purr": 20, "rain": 70, "bär": 30}
ODD = ["na", "NA", "-99", "99", "none", "null", "cue", "response", "german", "english", ".", "nan"]
ANGLES |= {word: 100 + place for place, word in enumerate(ODD)}
DOG = 0.98
CAR = 0.71
NAN = math.nan


@pytest.fixture(scope="module")
def store(make_store):
    angles = np.radians(list(ANGLES.values()))
    return make_store(np.column_stack([np.cos(angles), np.sin(angles)]), ANGLES)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return save


@pytest.fixture(params=["file", "workbook", "DataFrame"])
def table(request, saved, tmp_path):
    """Give the text of a CSV file in each form that a table may have."""

    def make(text):
        if request.param == "file":
            return saved(text)
        frame = pd.read_csv(io.StringIO(text), dtype=object, keep_default_na=False)
        if request.param == "DataFrame":
            return frame
        frame.to_excel(tmp_path / "table.xlsx", index=False)
        return tmp_path / "table.xlsx"

    return make


def assert_scores(scored, expected):
    np.testing.assert_allclose(scored["similarity"], expected, atol=0.005)


def ratings(source, **options):
    return read_task(source, **options).items["rating"].tolist()


def long_table(values, name="rating"):
    rows = "".join(f"a{place},b{place},{value}\n" for place, value in enumerate(values))
    return f"word1,word2,{name}\n{rows}"


@pytest.mark.parametrize(
    "code", ["NA", "-99", "-99.0", "99", "-9", "N/A", "nan", ".", "NULL", "#NV", "#¿NOMBRE?"]
)
def test_a_code_is_no_response(store, table, code):
    with pytest.warns(fastsim.FastsimWarning, match="for a missing answer"):
        scored = fastsim.score(
            store, table(f'"cue","response"\n"cat","dog"\n"cat",{code}\ncat,car')
        )
    assert_scores(scored, [DOG, NAN, CAR])
    assert scored["response"][1] == code
    (tally,) = scored.attrs["coverage"].values()
    assert tally["left_out"] == {"missing": 1, "unknown": 0}


@pytest.mark.parametrize("words", [["none", "null", "na"], ["DOG", "NULL"], ["99", "7"]])
def test_words_that_look_like_codes_stay(store, words):
    scored = fastsim.score(store, pd.DataFrame({"cue": "cat", "response": words}))
    assert "empty" not in set(scored["response_status"])


def test_codes_may_be_named_or_none(store, saved):
    path = saved("cue,response\ncat,NA\ncat,-99\ncat,None\n")
    for missing, gaps in [([], [0, 0, 0]), (["none", -99], [0, 1, 1]), ("NA", [1, 0, 0])]:
        assert fastsim.score(store, path, missing=missing)["similarity"].isna().tolist() == gaps
    for option, said in [("", "3 of 3"), ("NA,-99", "1 of 3")]:
        words = ["score", str(store.path), str(path), "--missing", option]
        assert f"{said} rows scored" in CliRunner().invoke(main, words).output
    with pytest.raises(fastsim.FastsimError, match="missing must be a list"):
        fastsim.score(store, path, missing=True)


@pytest.mark.parametrize(
    "code", [99, -99, 999, -9, -77, "NA", ".a", "#NULL!", "#ДЕЛ/0!", "Err:502"]
)
@pytest.mark.parametrize(
    "text",
    [
        "participant,word1,word2,rating\n1,cat,dog,7\n2,cat,dog,6\n3,cat,dog,{0}\n1,cat,car,4\n"
        "2,cat,car,3\n3,cat,car,{0}\n1,cat,sky,1\n2,cat,sky,2\n",
        "word1,word2,P1,P2,P3\ncat,dog,7,6,{0}\ncat,car,4,{0},3\ncat,sky,1,2,\n",
        "participant,cat-dog,cat-car,cat-sky\n1,7,4,1\n2,6,{0},2\n3,{0},3,\n",
        "word,cat,dog,car,sky\ncat,,6.5,3.5,1.5\ndog,6.5,,{0},\ncar,3.5,,,\nsky,1.5,{0},,\n",
    ],
    ids=["long", "wide", "pairs across", "matrix"],
)
def test_a_code_is_no_rating(saved, text, code):
    task = read_task(saved(text.format(code)))
    assert task.items["rating"].tolist() == [6.5, 3.5, 1.5]
    assert task.missing_ratings == (2 if text.startswith("participant,word1") else 3)


@pytest.mark.parametrize(
    "values",
    [[99, 85, 60, 40, 3, 11], [99, 3, 11], [-99, 40, -60], [1, 2, 9], [-3, -2, -1, 0, 1, 2, 3] * 4],
)
def test_ratings_that_look_like_codes_stay(saved, values):
    assert ratings(saved(long_table(values))) == values


@pytest.mark.parametrize(("top", "code"), [(7, 9), (7, -1), (20, 99)])
def test_a_doubtful_code_is_refused_until_it_is_settled(saved, top, code):
    scale = [*range(1, top + 1)] * 3
    path = saved(long_table([*scale, code]))
    with pytest.raises(fastsim.FastsimError, match=f"{code} may be a code.*missing="):
        read_task(path)
    assert ratings(path, missing=[code]) == scale
    assert ratings(path, missing=[]) == [*scale, code]


@pytest.mark.parametrize("values", [[99, 5, 10], [88, 3, 7, 10], [77, 98, 5]])
def test_a_high_rating_among_a_few_low_ones_is_not_dropped(saved, values):
    with pytest.raises(fastsim.FastsimError, match=f"{values[0]} may be a code"):
        read_task(saved(long_table(values)))
    assert ratings(saved(long_table([*[1, 4, 7] * 4, values[0]]))) == [1, 4, 7] * 4


def test_evaluate_takes_the_codes_of_one_s_own_tasks(store, table):
    source = table("word1,word2,rating\ncat,dog,7\ncat,purr,0\ncat,car,4\ncat,sky,1\n")
    for task in (source, source if isinstance(source, pd.DataFrame) else str(source)):
        report = fastsim.evaluate(store, {"pilot": task}, missing=[0], draws=0)
        assert report.scores[["score", "used"]].round(9).to_numpy().tolist() == [[1, 3]]


def test_a_table_of_pairs_loses_every_written_code(saved):
    path = saved("cue,response\ncat,dog\ncat,-99\ncat,NA\ncat,-9\n")
    assert read_groups(path, 2) == [("cat", "dog"), ("cat", "-9")]


@pytest.mark.parametrize(
    ("name", "sign"),
    [("SemDist", -1), ("sem_distance", -1), ("dis-similarity distance", -1), ("dist_sim", 1)],
)
def test_a_column_s_name_gives_its_sign(saved, name, sign):
    assert ratings(saved(long_table([1, 5], name))) == [sign, 5 * sign]


def test_a_first_trial_that_timed_out_is_scored(store, table):
    text = "cue,response,rt,correct\ncat,dog,timeout,miss\ncat,car,512,1\ncat,sky,430,0\n"
    assert_scores(fastsim.score(store, table(text)), [DOG, CAR, 0])


def test_a_named_number_is_still_a_participant(table):
    text = "participant,word1,word2,rating\n9,cat,dog,7\n1,cat,dog,9\n2,cat,dog,skip\n1,cat,sky,1\n"
    assert ratings(table(text), missing=[9, "skip"]) == [7, 1]


def test_a_mean_that_took_in_a_code_is_refused(saved):
    path = saved("word1,word2,P1,P2,mean\ncat,dog,7,99,53\ncat,car,4,3,3.5\ncat,sky,1,2,1.5\n")
    with pytest.raises(fastsim.FastsimError, match="averages a code"):
        read_task(path)


def test_evaluate_counts_what_is_missing(store, table):
    source = table("word1,word2,rating\ncat,dog,7\ncat,NA,5\ncat,car,4\ncat,rain,99\ncat,sky,1\n")
    report = fastsim.evaluate(store, {"pilot": source}, draws=0)
    assert report.scores[["score", "used"]].round(9).to_numpy().tolist() == [[1, 3]]
    assert "pilot has missing answers (ratings not given: 1; rows left out: 2)." in report.notes


@pytest.mark.parametrize("code", [-999, 99, "#N/A", "-999"])
def test_norms_leave_out_a_code(store, code):
    given = {"cat": 6.1, "dog": 6.5, "car": 4.2, "sky": 5.0}
    norms = extend_norms(store, pd.Series(given | {"rain": code}), folds=2)
    pd.testing.assert_series_equal(norms.predicted, extend_norms(store, given, folds=2).predicted)
    assert norms.tally["left_out"]["missing"] == 1


IMPORT_IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in "abc")
EXTRA_ROWS = {
    "Qualtrics": f"ResponseId,cue,Q1\nResponse ID,cue,First word\n{IMPORT_IDS}\nR_1,cat,dog\n",
    "Qualtrics' workbook": "ResponseId,cue,Q1\nResponse ID,cue,response\nR_1,cat,dog\n",
    "SurveyMonkey": "Respondent ID,cue,Q1\n,Response,Open-Ended Response\n11,cat,dog\n",
    "labels": "id,cue,Q1\nParticipant number,Cue word,response\n1,cat,dog\n",
    "questions": "id,cue,Q1\n,Cue word,What comes to mind?\n1,cat,dog\n",
    "again": "id,cue,Q1\n1,cat,dog\nid,cue,Q1\n",
    "again, in capitals": "id,cue,Q1\n1,cat,dog\nID,Cue,q1\n",
}


@pytest.mark.parametrize("export", EXTRA_ROWS)
def test_more_rows_of_a_header_are_kept_but_not_scored(store, table, tmp_path, export):
    text = EXTRA_ROWS[export] + "2,cat,car\n"
    scored = fastsim.score(store, table(text), ["cue", "Q1"], output=tmp_path / "out.csv")
    assert_scores(scored.dropna(subset="similarity"), [DOG, CAR])
    assert len(scored) == len(pd.read_csv(tmp_path / "out.csv")) == text.count("\n") - 1
    assert list(map(str, scored.attrs["coverage"].values())) == ["2 of 2 rows scored"]


@pytest.mark.parametrize("end", ["END OF FILE,,", ",,\nextraInfo,,\nparticipant,cat,"])
def test_closing_notes_are_no_data(store, saved, end):
    scored = fastsim.score(store, saved(f"id,cue,response\n1,cat,dog\n{end}\n"))
    (tally,) = scored.attrs["coverage"].values()
    assert tally["rows"] == 1 + end.startswith(",,")


@pytest.mark.parametrize("first", ["cue,dog,timeout", "cue dog,sky car,", "cat,a dog in the rain,"])
def test_a_first_trial_is_not_taken_for_labels(store, saved, first):
    text = f"cue,response,rt\n{first}\ncat,dog,512\ncat,car,430\n"
    assert fastsim.score(store, saved(text))["response_status"][0] != "empty"


def test_a_survey_s_own_names_head_its_ratings(saved):
    text = f"Q1,Q2,Q3\nFirst,Second,How alike?\n{IMPORT_IDS}\ncat,dog,7\ncat,car,4\n"
    assert read_task(saved(text), columns=["Q1", "Q2", "Q3"]).items["rating"].tolist() == [7, 4]
    assert ratings(saved(text)) == [7, 4]
    labelled = "word1,word2,rating\nOne word,The other,How alike?\ncat,dog,7\ncat,car,4\n"
    assert ratings(saved(labelled)) == [7, 4]
    assert ratings(saved("Study 2,wave 1\nx,y,P1,P2\ncat,dog,7,7\ncat,car,3,5\n")) == [7, 4]


def test_a_header_in_another_order_is_refused(store, table):
    source = table("cue,response,rating\ncat,dog,7\nresponse,cue,rating\ncar,cat,4\n")
    for read in (read_task, lambda source: fastsim.score(store, source)):
        with pytest.raises(fastsim.FastsimError, match="another order"):
            read(source)


def test_stray_quotes_lose_no_rows(store, saved):
    path = saved('cue,response\ncat,"dog\ncat,car\ncat,sky"\ncat,dog\n')
    with pytest.raises(fastsim.FastsimError, match="line 2: a double quote"):
        fastsim.score(store, path)
    with pytest.raises(fastsim.FastsimError, match="quote"):
        read_task(saved('w1,w2,sim,note\ncat,dog,7,"a\ncat,car,4,b\ncat,sky,1,c"\nsky,dog,2,d\n'))
    with pytest.raises(fastsim.FastsimError, match="quote"):
        read_words(saved('word\n"cat\ndog\nsky"\ncar\n'))


@pytest.mark.parametrize("comment", ["two\nlines", "hard\nbut, well, fine", "a\n\nb"])
def test_a_quoted_comment_is_one_row(store, saved, comment):
    path = saved(f'cue,response,comment\ncat,dog,"{comment}"\ncat,car,\n')
    assert_scores(fastsim.score(store, path), [DOG, CAR])


def test_spaces_after_commas(store, saved):
    path = saved('"cue", "response", "rt"\n"cat", "dog", 3\n"cat", "car", 4\n')
    assert_scores(fastsim.score(store, path), [DOG, CAR])


@pytest.mark.parametrize(
    ("text", "match"),
    [
        ("string,zipf\ndog,5.1\npurr,2.9\nsky,5.0\n", {}),
        ("pos,Graphie,zipf\nN,dog,5.1\nV,purr,2.9\nN,sky,5.0\n", {}),
        ("word,zipf\ndog,5.1\npurr,-999\nrain,-999\nNA,5.1\nsky,5.0\n", {}),
        ("word,pos,zipf\ndog,verb,2.0\ndog,noun,5.1\npurr,verb,5.0\nsky,noun,5.0\n", {"pos": 0}),
    ],
)
def test_lexicons(store, table, text, match):
    bands = {"near": (0.9, 1), "far": (-1, 0.4)}
    found = fastsim.stimuli(store, "cat", bands, lexicon=table(text), match=match | {"zipf": 0.2})
    assert found.items["word"].tolist() == ["dog", "sky"]
    if match:
        assert found.items["pos"].tolist() == ["noun", "noun"]
        with pytest.raises(fastsim.FastsimError, match="holds categories"):
            fastsim.stimuli(store, "cat", bands, lexicon=table(text), match={"pos": 1})


@pytest.mark.parametrize("name", ["distance", "Dissimilarity", "mean_dist", "Unähnlichkeit"])
def test_a_column_of_distances_has_the_other_sign(store, table, name):
    rows = "cat,dog,1\ncat,car,3\ncat,sky,9\ndog,car,2\ndog,sky,8\ncar,sky,3\n"
    source = table(f"word1,word2,{name}\n{rows}")
    for distances in (False, True):
        assert fastsim.mantel(store, source, distances=distances).statistic > 0.98
    for options, sign in [({}, 1), ({"distances": True}, 1), ({"distances": False}, -1)]:
        task = read_task(source, **options)
        assert sign * fastsim.mantel(store, task).statistic > 0.98
        assert sign * fastsim.evaluate(store, task, draws=0).scores["score"][0] > 0.98


MATRICES = {
    "whole": ",cat,dog,car,sky\ncat,10,9,5,1\ndog,9,10,7,2\ncar,5,7,10,4\nsky,1,2,4,10\n",
    "no side": "cat,dog,car,sky\n10,9,5,1\n9,10,7,2\n5,7,10,4\n1,2,4,10\n",
    "no top": "cat,10,9,5,1\ndog,9,10,7,2\ncar,5,7,10,4\nsky,1,2,4,10\n",
    "lower": "cat\ndog\t9\ncar\t5\t7\nsky\t1\t2\t4\n",
    "PHYLIP": "4\ncat\ndog 9\ncar 5 7\nsky 1 2 4\n",
    "lower, titled": "Pilot\ncat,10\ndog,9,10\ncar,5,7,10\nsky,1,2,4,10\n",
    "upper": "cat,9,5,1\ndog,7,2\ncar,4\nsky\n",
    "upper, with a diagonal": "cat,10,9,5,1\ndog,10,7,2\ncar,10,4\nsky,10\n",
    "upper, in place": "cat,,9,5,1\ndog,,,7,2\ncar,,,,4\nsky,,,,\n",
    "upper, headed": ",cat,dog,car,sky\ncat,9,5,1\ndog,7,2\ncar,4\nsky\n",
    "R's dist": ",cat,dog,car\ndog,9,,\ncar,5,7,\nsky,1,2,4\n",
    "R's dist, printed": "    cat dog car\ndog   9\ncar   5   7\nsky   1   2   4\n",
    "R's dist, turned": ",DOG,CAR,sky\ncat,9,5,1\ndog,,7,2\ncar,,,4\n",
    "no first row": ",cat,dog,car,sky\ndog,9\ncar,5,7\nsky,1,2,4\n",
}


@pytest.mark.parametrize("layout", MATRICES)
def test_a_matrix_is_ratings(store, saved, layout):
    path = saved(MATRICES[layout])
    items = read_task(path).items
    expected = "cat dog 9, cat car 5, cat sky 1, dog car 7, dog sky 2, car sky 4"
    assert ", ".join(f"{a} {b} {value:g}" for a, b, value in items.to_numpy()) == expected
    assert fastsim.mantel(store, path).judgements.sum().tolist() == [15, 18, 16, 7]


@pytest.mark.parametrize("layout", ["whole", "R's dist"])
def test_evaluate_takes_a_matrix(store, saved, layout):
    path = saved(MATRICES[layout])
    for source in (path, pd.read_csv(path), pd.read_csv(path, index_col=0)):
        scores = fastsim.evaluate(store, source, draws=0).scores
        assert scores["used"][0] == scores["total"][0] == 6
        assert scores["score"][0] == pytest.approx(fastsim.mantel(store, source).statistic)


@pytest.mark.parametrize(
    "text", ["cat\ndog,1\ncar,0,1\nsky,0,0,1\n", "Pilot\ndog,9\ncar,5,7\nsky,1,2,4\n"]
)
def test_a_triangle_that_may_have_a_diagonal_or_a_title_is_refused(store, saved, text):
    with pytest.raises(fastsim.FastsimError, match="whether this triangle has its diagonal"):
        fastsim.mantel(store, saved(text))


def test_a_file_with_zeros_on_its_diagonal_must_say_what_it_holds(store, saved):
    text = ",cat,dog,car,sky\ncat,0\ndog,1,0\ncar,3,2,0\nsky,9,8,3,0\n"
    for read in (read_task, lambda path: fastsim.mantel(store, path)):
        with pytest.raises(fastsim.FastsimError, match="distances=True"):
            read(saved(text))
    assert ratings(saved(text), distances=True) == ratings(saved("distance" + text))
    assert fastsim.mantel(store, saved("distance" + text)).statistic > 0.98


def test_an_encoding_applies_to_the_word_lists(store, saved):
    words = saved("bär\ncar\nsky\n", "list.txt", "cp1252")
    sheet = saved("cue,response\ncat,car\n")
    given = ["score", store.path, sheet, "--rank", "--among", words, "--encoding", "cp1252"]
    result = CliRunner().invoke(main, [*map(str, given), "--csv"])
    assert pd.read_csv(io.StringIO(result.stdout))["rank"][0] == 2


@pytest.mark.parametrize("blanks", [4, 600])
@pytest.mark.parametrize("header", ["", "word1,word2,rating\n"])
def test_many_blanks_do_not_hide_the_ratings(saved, header, blanks):
    rated = "cat,dog,6.5\ncat,car,3.5\ncat,sky,1.5\n"
    for rows in (rated + "dog,car,\n" * blanks, "dog,car,\n" * blanks + rated):
        task = read_task(saved(header + rows))
        assert task.items["rating"].tolist() == [6.5, 3.5, 1.5]
        assert task.missing_rows == blanks


@pytest.mark.parametrize(
    "header",
    ["German,English", "de,en", "Deutsch,Englisch", "word_de,word_en", "Yoruba,English", "deu,eng"],
)
def test_a_dictionary_may_be_headed_by_its_languages(store, saved, header):
    path = saved(f"{header}\ncat,cat\ndog,NA\ncar,\n{header}\nsky,sky\n")
    found = fastsim.evaluate_translation(store, store, path, k=1)
    assert found.scores[["precision", "total"]].to_numpy().tolist() == [[1, 2]]
    assert str(found.tally) == "2 of 4 rows scored; 2 missing"


@pytest.mark.parametrize("entry", ["deutsch,german", "anglais,english", "Englisch,English"])
def test_a_language_s_name_may_be_an_entry(store, saved, entry):
    found = fastsim.evaluate_translation(store, store, saved(f"{entry}\ncat,cat\nsky,sky\n"))
    assert len(found.items) == 3


@pytest.mark.parametrize(
    "text",
    [
        "word,count\ncat,3\ndog,4\nTotal,7\n",
        "cat,3\ndog,4\nSumme,7\n",
        "Item,Frequency\nword,count\ncat,3\ndog,4\n",
        "| word | n |\n|---|--:|\n| cat | 1 |\n| dog | 2 |\n",
        "- cat\n- dog\n",
        "```text\ncat\ndog\n```\n",
        "word,freq\nThe word,per million\ncat,3\ndog,4\n",
        '"x"\n"cat"\nNA\n"dog"\n',
    ],
)
def test_a_list_holds_only_its_words(saved, text):
    assert read_words(saved(text)) == ["cat", "dog"]


def test_a_list_keeps_what_may_be_words(saved):
    assert read_words(saved("cat,3\ndog,4\ntotal,2\n")) == ["cat", "dog", "total"]
    assert read_words(saved("cat\nNA\n", "list.txt")) == ["cat", "NA"]
    assert len(read_groups(saved("athens greece oslo\nathens greece rome\na b c\n"), 3)) == 3
    assert read_groups(saved("german,english\ncat,dog\n"), 2)[0] == ("german", "english")


def test_an_encoding_applies_to_the_words_to_keep(saved, tmp_path):
    vectors = saved("bär 1 0\ncar 0 1\nsky 1 1\n", "vectors.txt", "cp1252")
    words = saved("bär\nsky\n", "keep.txt", "cp1252")
    given = ["convert", vectors, tmp_path / "kept.h5", "--keep", words, "--encoding", "cp1252"]
    assert CliRunner().invoke(main, list(map(str, given))).exit_code == 0
    with fastsim.open(tmp_path / "kept.h5") as kept:
        assert list(kept) == ["bär", "sky"]
