"""What a user's workbook holds is read as Excel shows it, and survives `score`."""

import datetime
import decimal
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.worksheet.table import Table

import fastsim
from fastsim_store.text.sheets import read_cells

ADDED = ["similarity", "cue_status", "cue_keys", "response_status", "response_keys"]
TRIALS = [["cue", "response"], ["cup", "mug"], ["tea", "pot"]]
SHEET = "xl/worksheets/sheet1.xml"


def trials(rows=TRIALS, table=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if table:
        book.active.add_table(Table(displayName="Trials", ref=table))
    return book


def parts_of(path):
    with zipfile.ZipFile(path) as book:
        return {name: book.read(name) for name in book.namelist()}


@pytest.fixture
def save(tmp_path):
    def saved(book, *changes, name="in.xlsx", more=None):
        """Each change is a pattern and its replacement, which must apply to some part."""
        book.save(path := tmp_path / name)
        parts = parts_of(path) | (more or {})
        for old, new in changes:
            assert any(re.search(old, part) for part in parts.values()), old
            parts = {name: re.sub(old, new, part) for name, part in parts.items()}
        with zipfile.ZipFile(path, "w") as copy:
            for part in parts.items():
                copy.writestr(*part)
        return path

    return saved


@pytest.fixture
def scored(store, tmp_path):
    def page_of(table, name="out.xlsx"):
        fastsim.score(store, table, output=tmp_path / name)
        return openpyxl.load_workbook(tmp_path / name).worksheets[0]

    return page_of


def values(page, row):
    return [cell.value for cell in page[row]]


def test_a_table_takes_in_the_new_columns(save, scored):
    sort = rb'\1<sortState ref="A2:B3"><sortCondition ref="B2:B3"/></sortState>'
    page = scored(save(trials(table="A1:B3"), (rb"(<autoFilter[^>]*/>)", sort)))
    table = page.tables["Trials"]
    assert (table.ref, table.autoFilter.ref, table.sortState.ref) == ("A1:G3", "A1:G3", "A2:G3")
    assert table.sortState.sortCondition[0].ref == "B2:B3"
    assert table.column_names == values(page, 1) == TRIALS[0] + ADDED
    assert [column.id for column in table.tableColumns] == [1, 2, 3, 4, 5, 6, 7]


def test_a_filter_its_name_and_the_print_area_do_too(save, scored, tmp_path):
    book = trials()
    book.active.auto_filter.ref = "A1:B3"
    book.active.print_area = "A1:B3"
    book.active.column_dimensions.group("C", "XFD", hidden=True)
    book.defined_names["mine"] = openpyxl.workbook.defined_name.DefinedName(
        "mine", attr_text="Sheet!$A$1:$B$3"
    )
    page = scored(save(book))
    assert page.auto_filter.ref == "A1:G3"
    names = parts_of(tmp_path / "out.xlsx")["xl/workbook.xml"]
    assert names.count(b"$A$1:$G$3") == 2 and b">Sheet!$A$1:$B$3<" in names
    assert [(c.min, c.max) for c in page.column_dimensions.values() if c.hidden] == [(8, 16384)]


def test_a_table_takes_in_what_touches_it_but_not_what_lies_far_off(save, scored):
    book = trials([[*TRIALS[0], "note"], [*TRIALS[1], None, "late"], TRIALS[2]], "A1:B3")
    book.active["Z2"] = "aside"
    page = scored(save(book))
    names = [*TRIALS[0], "note", "Column 4", *ADDED]
    assert page.tables["Trials"].column_names == names == values(page, 1)[:9]
    assert (page.tables["Trials"].ref, page["D2"].value, page["Z2"].value) == (
        "A1:I3",
        "late",
        "aside",
    )


@pytest.mark.parametrize(
    ("cells", "change", "message"),
    [
        ({"E2": "aside"}, (), "cells in column E.*A1:B3"),
        ({"C1": 2020}, (), "a name of its own"),
        ({}, [(b"<table ", b'<table tableType="queryTable" ')], "a query fills"),
    ],
)
def test_a_table_that_cannot_grow_is_refused(save, scored, tmp_path, cells, change, message):
    book = trials(table="A1:B3")
    for place, value in cells.items():
        book.active[place] = value
    with pytest.raises(fastsim.FastsimError, match=message):
        scored(save(book, *change))
    assert not (tmp_path / "out.xlsx").exists()


def test_a_row_of_totals_is_no_trial(save, scored, store):
    book = trials([*TRIALS, ["cup", "=SUBTOTAL(103,B2:B3)"]], "A1:B4")
    book.active.tables["Trials"].totalsRowCount = 1
    assert len(fastsim.score(store, path := save(book))) == 2
    page = scored(path)
    assert page.tables["Trials"].ref == "A1:G4"
    assert values(page, 4) == ["cup", "=SUBTOTAL(103,B2:B3)", *[None] * 5]


def test_merged_cells_are_read_in_each_row_and_hide_no_score(save, scored, cosine):
    book = trials([*TRIALS[:2], [None, "pot"], ["tea", "pot"]])
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B4:C4")
    page = scored(save(book))
    assert values(page, 1)[3:] == ADDED
    assert page["D3"].value == pytest.approx(cosine("cup", "pot"))


@pytest.mark.parametrize(
    ("mark", "typed", "expected"),
    [
        (",", ["512.5", "430", "NA", "-1e-05"], [512.5, 430, "NA", -1e-05]),
        (",", ["007", "123"], None),
        (",", ["12345678901234567", "+44", "2E5"], None),
        (",", ['"1,250"', "430"], ["1,250", "430"]),
        (",", ["1.250", "430"], [1.25, 430]),
        (";", ["1,250", "430"], [1.25, 430]),
        (";", ["1.250", "0,5"], None),
        ("\t", ["1,250", "0,5"], [1.25, 0.5]),
    ],
)
def test_a_text_files_numbers_become_numbers(scored, tmp_path, mark, typed, expected):
    rows = [["cue", "response", "1"], *(["cup", "7", cell] for cell in typed)]
    (tmp_path / "in.csv").write_text("".join(mark.join(row) + "\n" for row in rows))
    page = scored(tmp_path / "in.csv")
    assert [cell.value for cell in page["C"]] == ["1", *(expected or typed)]
    assert page["B2"].value == "7"


def test_a_frames_values_keep_their_kinds(scored):
    given = [np.int64(3), decimal.Decimal("1.5"), datetime.date(1850, 1, 2), 10**16]
    page = scored(
        pd.DataFrame({"cue": "cup", "response": "mug", "x": pd.Series(given, dtype=object)})
    )
    assert [cell.value for cell in page["C"]][1:] == [3, 1.5, "1850-01-02", str(10**16)]


def test_any_text_can_be_written_and_read_back(scored, tmp_path):
    texts = ["dog\rcup", "a_x0041_b", "_x005F_", "x005F_", "dog\ufffe", "\uffff\x01", "\udcff"]
    scored(pd.DataFrame({"cue": "cup", "response": texts}, dtype=object))
    read = [row.cells[1] for row in read_cells(tmp_path / "out.xlsx").rows[1:]]
    assert read == [*texts[:4], r"dog\ufffe", r"\uffff\x01", r"\xff"]


def test_any_key_can_be_added_to_a_workbook(make_store, save, tmp_path):
    odd = make_store(np.eye(2), ["a_x0041_", "b\ufffe"])
    source = save(trials([TRIALS[0], ["a_x005F_x0041_", "b_xFFFE_"]]))
    fastsim.score(odd, source, output=tmp_path / "out.xlsx")
    assert read_cells(tmp_path / "out.xlsx").rows[1].cells[4::2] == ["a_x0041_", r"b\ufffe"]


def test_excels_escapes_are_undone(save, store):
    typed = ["mug_x000D_\n", "_x005F_x000D_", "_xD83D__xDE00_"]
    found = fastsim.score(store, save(trials([TRIALS[0], *(["cup", text] for text in typed)])))
    assert list(found["response"]) == ["mug\r\n", "_x000D_", "\U0001f600"]
    assert found["response_keys"][0] == "mug"


@pytest.mark.parametrize("saved", [b"<v/>", b"", b"<v>0</v>"])
def test_a_formula_with_no_value_is_refused_by_every_reader(save, store, saved):
    path = save(trials([*TRIALS, ["cup", "=B2"]]), (rb"</f><v ?/>|</f><v></v>", b"</f>" + saved))
    readers = lambda: fastsim.score(store, path), lambda: fastsim.datasets.read_task(path)
    for read in (*readers, lambda: read_cells(path)):
        with pytest.raises(fastsim.FastsimError, match="cell B4 is a formula with no saved value"):
            read()


def test_other_formulas_are_copied_or_missed_aloud(save, scored, store, tmp_path):
    empty = (rb'<c r="B4">', b'<c r="B4" t="str">')
    path = save(trials([*TRIALS, ["cup", '=""', "=1+1"]]), empty)
    assert values(scored(path), 4) == ["cup", '=""', "=1+1", None, "exact", "cup", "empty", ""]
    with pytest.warns(fastsim.FastsimWarning, match="cell C4 is a formula"):
        fastsim.score(store, path, output=tmp_path / "out.csv")


def test_macros_are_kept_or_dropped_aloud(save, scored, tmp_path):
    book = trials([*TRIALS, ["cup", "pot", "=1+1"]])
    book.create_sheet("notes")["A1"] = "read me"
    link = b'<Relationship Id="v" Type="http://x/vbaProject" Target="vbaProject.bin"/>'
    kind = b'<Default Extension="bin" ContentType="application/vnd.ms-office.vbaProject"/>'
    path = save(
        book,
        (rb'(<Relationship [^>]*"theme/theme1.xml"[^>]*>)', rb"\1" + link),
        (rb"</Types>", kind + b"</Types>"),
        (
            rb"openxmlformats-officedocument.spreadsheetml.sheet.main",
            b"ms-excel.sheet.macroEnabled.main",
        ),
        name="in.xlsm",
        more={"xl/vbaProject.bin": b"macros"},
    )
    pages = [scored(path, "out.xlsm")]
    assert parts_of(tmp_path / "out.xlsm")["xl/vbaProject.bin"] == b"macros"
    assert b"macroEnabled" in parts_of(tmp_path / "out.xlsm")["[Content_Types].xml"]
    with pytest.warns(fastsim.FastsimWarning, match="cannot hold the macros"):
        pages.append(scored(path))
    assert not re.search("vba|macro", repr(parts_of(tmp_path / "out.xlsx")))
    for page in pages:
        assert (page["C4"].value, page["D1"].value) == ("=1+1", "similarity")
        assert page.parent["notes"]["A1"].value == "read me"
    with pytest.raises(fastsim.FastsimError, match="must end in"):
        scored(pd.DataFrame(TRIALS[1:], columns=TRIALS[0]), "new.xlsm")


def test_strict_open_xml_is_read_and_stays_strict(save, store, tmp_path):
    usual = rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
    path = save(trials(table="A1:B3"), (usual, rb"http://purl.oclc.org/ooxml/\1/"))
    found = fastsim.score(store, path, output=tmp_path / "out.xlsx")
    assert found["similarity"].notna().all()
    assert read_cells(tmp_path / "out.xlsx").rows[0].cells == TRIALS[0] + ADDED
    copied = parts_of(tmp_path / "out.xlsx")
    assert b"purl.oclc.org" in copied[SHEET] and b'ref="A1:G3"' in copied["xl/tables/table1.xml"]


def test_an_empty_chart_sheet_is_passed_over(save, store, tmp_path):
    book = trials()
    book.create_chartsheet("chart", 0)
    assert len(fastsim.score(store, save(book), output=tmp_path / "out.xlsx")) == 2
    assert read_cells(tmp_path / "out.xlsx").rows[0].cells == TRIALS[0] + ADDED


def test_a_lost_sheet_or_a_password_is_named(save, tmp_path):
    book = trials()
    book.create_sheet("old").append(["cue", "response"])
    with pytest.raises(fastsim.FastsimError, match=r"cannot be read.*lost\.xml"):
        read_cells(save(book, (rb"sheet1\.xml", b"lost.xml")))
    (tmp_path / "locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    with pytest.raises(fastsim.FastsimError, match="has a password"):
        read_cells(tmp_path / "locked.xlsx")
