import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fastsim

ADDED = ["similarity", "cue_status", "cue_keys", "response_status", "response_keys"]


def test_scores_statuses_and_coverage(store, vectors, cosine):
    responses = ["mug", " TEA", "tea pot", None, "zzz", "NA", 7, "zzz", "zero"]
    table = pd.DataFrame({"cue": "cup", "response": responses}, index=[5] * 9)
    before = table.copy()
    with pytest.warns(fastsim.FastsimWarning, match="1 rows have no cosine"):
        scored = fastsim.score(store, table, missing=[])
    assert table.equals(before) and scored[["cue", "response"]].equals(before)
    assert list(scored)[2:] == ADDED
    known = {0: "mug", 1: "tea", 2: vectors["tea"] + vectors["pot"], 5: "NA", 6: "7"}
    expected = [cosine("cup", known[row]) if row in known else np.nan for row in range(9)]
    np.testing.assert_allclose(scored["similarity"], expected, atol=1e-7)
    assert list(scored["response_status"][:5]) == [
        "exact",
        "respelt",
        "composed",
        "empty",
        "unknown",
    ]
    assert list(scored["response_keys"][:4]) == ["mug", "tea", "tea + pot", ""]
    (coverage,) = scored.attrs["coverage"].values()
    assert (coverage["rows"], coverage["scored"], coverage["unknown"]) == (9, 5, 2)
    assert coverage["commonest_unknown"] == {"zzz": 2}


def test_rank_and_density_in_two_stores_and_a_small_budget(store, make_store, vectors, cosine):
    words = list(vectors)[11:]
    pairs = np.random.default_rng(1).choice(words, (1500, 2))
    pairs[0] = words[0]
    other = make_store([vectors[word][:4] for word in words], words)
    table = pd.DataFrame(pairs, columns=["A", "B"])
    stores = {"x": store, "y": other}
    scored = fastsim.score(
        stores, table, ["a", "b"], rank=True, density=3, among=words, memory="16MB"
    )
    assert np.array_equal(scored["similarity_y"], fastsim.similarity(other, pairs))
    assert scored["rank_x"].isna()[0]  # a word is not its own neighbour
    for row, (cue, response) in enumerate(pairs[1:6], 1):
        scores = sorted((cosine(cue, word) for word in words if word != cue), reverse=True)
        assert scored["rank_x"][row] == 1 + scores.index(cosine(cue, response))
        assert scored["A_density_x"][row] == pytest.approx(np.mean(scores[:3]))


def test_a_text_file_is_copied_byte_for_byte_with_more_cells(store, tmp_path, cosine):
    rows = [
        "\ufeffPilot;;;",
        "id;Cue;response;rt",
        '"007";cup;=cup;1,50',
        "",
        '008;cup;"two\nlines; ""quoted""";2,00',
        ";;;",
        "009;café",
    ]
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_bytes(data := "".join(row + "\r\n" for row in rows).encode())
    scored = fastsim.score(store, source, "cue,response", output=target)
    assert source.read_bytes() == data
    assert list(scored["id"]) == ["007", "", "008", "", "009"] and scored["rt"][0] == "1,50"
    written = target.read_bytes().decode().split("\r\n")
    assert all(new.startswith(old) for old, new in zip([*rows, ""], written, strict=True))
    *_, similarity, _, _, status, keys = written[2].split(";")
    assert float(similarity.replace(",", ".")) == pytest.approx(cosine("cup", "=cup"))
    assert "," in similarity and (status, keys) == ("exact", "'=cup")
    assert written[6] == "009;café;;;;exact;café;empty;"


def workbook(path):
    book = openpyxl.Workbook()
    book.active.title, book.active["A1"] = "notes", "read me"
    page = book.create_sheet("trials")
    page.append(["id", "cue", "response", "when", "twice"])
    page.append(["007", "cup", "=cup", datetime.datetime(2020, 1, 2), "=2*21"])
    page["C2"].data_type, page["A2"].font = "s", openpyxl.styles.Font(bold=True)
    page["G2"].font = page["Z2"].font = openpyxl.styles.Font(italic=True)  # formatted, but empty
    page.append([])
    page.append([8, "cup", 7])
    book.save(path)
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:  # with the value that Excel keeps beside a formula
        for name, part in parts.items():
            new.writestr(name, re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>42</v>", part))
    return path


def test_a_workbook_keeps_its_types_formulas_styles_and_sheets(store, tmp_path, cosine):
    source, target = workbook(tmp_path / "in.xlsx"), tmp_path / "out.xlsx"
    scored = fastsim.score(store, source, output=target)
    assert list(scored["id"]) == ["007", None, 8] and scored["when"][0].year == 2020
    book = openpyxl.load_workbook(target)
    page = book["trials"]
    assert book["notes"]["A1"].value == "read me" and page["A2"].font.bold
    assert [cell.value for cell in page[1][5:10]] == ADDED
    assert [page[name].data_type for name in ("A2", "C2", "E2", "J2", "A4")] == [*"ssfsn"]
    assert page["F4"].value == pytest.approx(cosine("cup", "7"))
    read = pd.read_excel(target, "trials")
    assert read["twice"][0] == 42 and read["response_keys"][0] == "=cup"


def test_text_stays_text_from_one_format_to_another(store, tmp_path):
    fastsim.score(store, workbook(tmp_path / "in.xlsx"), output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("007,cup,'=cup,2020-01-02")
    (tmp_path / "in.tsv").write_text("id\tcue\tresponse\n007\tcup\t=cup\n")
    frame = pd.DataFrame({"cue": ["cup"], "response": ["=cup"]}, pd.Index(["007"], name="id"))
    for table in (tmp_path / "in.tsv", frame):
        fastsim.score(store, table, output=tmp_path / "out.xlsx", overwrite=True)
        cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
        assert [cell.value for cell in cells[:3]] == ["007", "cup", "=cup"]
        assert [cell.data_type for cell in cells[:4]] == [*"sssn"]


def test_a_users_own_similarity_is_kept(store):
    table = pd.DataFrame({"word1": ["cup"], "word2": ["cup"], "similarity": [9]})
    with pytest.warns(fastsim.FastsimWarning, match="similarity is similarity_2"):
        scored = fastsim.score(store, table)
    assert (scored["similarity"][0], scored["similarity_2"][0]) == (9, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("cue,answer\ncup,mug\n", ["--columns", "cue,response"], "no column 'response'.*'answer'"),
        ("a,b,c\ncup,mug,1\n", [], "--columns.*'a', 'b', 'c'"),
        ("cue,response,response\ncup,mug,tea\n", [], "2 columns named 'response'"),
        ("cue,response\ncup,mug\ncup,tea, pot\n", [], "line 3 has more cells"),
        ("", [], "in.csv"),
        ("cue,response\ncup,mug\n", ["-o", "in.csv", "--overwrite"], "is the input"),
        ("cue,response\ncup,mug\n", ["-o", "out.xls"], "must end in"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(store, run, tmp_path, text, options, message):
    (tmp_path / "in.csv").write_text(text)
    done = run("score", store.path, "in.csv", "-o", "out.csv", *options)
    assert done.exit_code == 2 and re.search(message, done.output)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_the_command_ends_with_the_coverage(store, run, tmp_path):
    (tmp_path / "in.csv").write_text("cue,response\n" + "cup,mug\n" * 9 + "cup,zzz\n")
    done = run("score", f"a={store.path}", f"b={store.path}", "in.csv", "--rank", "--csv")
    assert done.stdout.startswith("cue,response,similarity_a,rank_a,")
    assert done.stderr.splitlines()[-2:] == [
        "Coverage of b: 9 of 10 rows (90%). Words: 19 exact, 1 unknown",
        "Commonest unknown: 'zzz' (1)",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_byte_order_mark_is_kept_for_excel(store, tmp_path, encoding):
    (tmp_path / "in.csv").write_bytes("\ufeffw1,w2\r\ncup,cup\r\n".encode(encoding))
    fastsim.score(store, tmp_path / "in.csv", output=tmp_path / "o.csv")
    saved = (tmp_path / "o.csv").read_bytes()
    assert saved.startswith(b"\xef\xbb\xbfw1,w2,similarity") and saved.count(b"\r\n") == 2


def test_a_header_alone_gives_an_empty_table(store, tmp_path):
    (tmp_path / "in.csv").write_text("cue,response\n")
    scored = fastsim.score(
        store, tmp_path / "in.csv", rank=True, density=True, output=tmp_path / "o.csv"
    )
    assert scored.empty and (tmp_path / "o.csv").read_text() == ",".join(scored) + "\n"
