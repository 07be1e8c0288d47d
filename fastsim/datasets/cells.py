"""The cells of a delimited text file, workbook or DataFrame, as trimmed text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fastsim_store.errors import FileError, InputError, MissingFileError

# In order of preference: a comma may also be a decimal mark, and a space part of a phrase.
_DELIMITERS = ["\t", ";", ",", "|", ":", " "]
_SAMPLE_LINES = 200
_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$")
_EXCEL_DELIMITER = re.compile(r'\A"?sep=(.)"?$', re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def read_text(path: Path, encoding: str | None) -> str:
    try:
        text = path.read_text(encoding or "utf-8")
    except FileNotFoundError:
        raise MissingFileError(f"{path} does not exist") from None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as CSV UTF-8 or .xlsx, or name its "
            "encoding (--encoding), such as cp1252 or utf-16"
        )
    return text.removeprefix("\ufeff")


def text_rows(path: Path, encoding: str | None, least: int) -> tuple[list[Row], str]:
    """The rows that hold anything, and the delimiter that gives them `least` cells."""
    text = read_text(path, encoding).removesuffix("\x1a")
    if stated := _EXCEL_DELIMITER.match(text):
        text, delimiter = text[stated.end() :], stated[1]
    else:
        delimiter = _delimiter(text, least)
    if delimiter == " ":
        text = re.sub(r"(?m) +$", "", re.sub(r"[^\S\n]", " ", text))
    # Strict, or a stray quote would swallow the lines after it. Padding after a quote is harmless.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(line, [_trimmed(cell) for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot be split into cells ({error}). A cell that starts with a "
            "double quote must end with one, and have those inside it doubled"
        ) from error
    return [row for row in rows if row.filled], delimiter


def workbook_rows(path: Path, sheet: str | None, least: int) -> list[Row]:
    import openpyxl

    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, data_only=True)
    except FileNotFoundError:
        raise MissingFileError(f"{path} does not exist") from None
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}") from error
    sheets = {}
    for page in book.worksheets:
        if page.title == sheet or (sheet is None and page.sheet_state == "visible"):
            values = enumerate(page.iter_rows(values_only=True), 1)
            rows = (Row(line, [_cell_text(cell) for cell in cells]) for line, cells in values)
            sheets[page.title] = [row for row in rows if row.filled]
    if sheet is not None and not sheets:
        raise InputError(f"{path} has no sheet {sheet!r}; it has {', '.join(book.sheetnames)}")
    tables = [name for name, rows in sheets.items() if any(row.filled >= least for row in rows)]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets ({', '.join(tables)}): name one (--sheet)"
        )
    return sheets[tables[0]] if tables else []


def frame_rows(frame: pd.DataFrame) -> tuple[list[str] | None, list[Row]]:
    """The header, if the columns have names, and the rows, numbered by position."""
    named = any(isinstance(column, str) for column in frame.columns)
    if not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    values = enumerate(frame.itertuples(index=False, name=None))
    rows = (Row(line, [_cell_text(cell) for cell in cells]) for line, cells in values)
    header = [_cell_text(column) for column in frame.columns] if named else None
    return header, [row for row in rows if row.filled]


def _delimiter(text: str, least: int) -> str:
    lines = [line.strip(" ") for line in text.split("\n") if line.strip() and line[:2] != "# "]
    lines = lines[:_SAMPLE_LINES]
    fits = {mark: sum(line.count(mark) >= least - 1 for line in lines) for mark in _DELIMITERS}
    return next((mark for mark in _DELIMITERS if 2 * fits[mark] > max(fits.values())), " ")


def _cell_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "/".join(map(_cell_text, value))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return _trimmed(str(value))


def _trimmed(cell: str) -> str:
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", _PADDING.sub("", cell))
