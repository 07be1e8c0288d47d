"""Conversion to a finished, synced store, beside gensim merely loading the same file."""

import itertools
import os
import time
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import fastsim
from tests.memory import MIB, peak_memory

GENERATED = """
import numpy as np
block = np.random.default_rng(0).standard_normal((1000, 300), dtype=np.float32)
def blocks(rows):
    for start in range(0, rows, 1000):
        yield [f"word{row}" for row in range(start, start + 1000)], block + start / rows
"""


@pytest.fixture
def target(tmp_path):
    yield tmp_path / "target.h5"
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.mark.parametrize(("suffix", "goal", "rounds"), [(".bin", 1, None), (".txt", 15, 1)])
def test_speed(source, store, target, race, suffix, goal, rounds):
    """Uses NAME.bin or NAME.txt beside the source, and else exports the table's first rows."""
    file = Path(source).with_suffix(suffix)
    format = _format_of(file, target)
    if format not in ("word2vec-binary", "word2vec-text", "glove"):
        file, words = target.with_suffix(suffix), store.words[:50_000]
        with fastsim.convert(store[words], target, words=words, overwrite=True) as part:
            fastsim.export(part, file, skip_unwritable=True)
        format = None
    size = file.stat().st_size / 1e6
    layout = {"binary": suffix == ".bin", "no_header": format == "glove"}
    answers, _ = race(
        f"convert {suffix}, {size:,.0f} MB",
        lambda: fastsim.convert(file, target, overwrite=True),
        {"gensim": lambda: KeyedVectors.load_word2vec_format(file, **layout)},
        target=goal,
        rounds=rounds,
        note=lambda seconds: f"{size / seconds:,.0f} MB/s",
    )
    words = [word for word in answers["gensim"].index_to_key if word is not None]
    assert np.array_equal(answers["fastsim"][words], answers["gensim"][words])


def test_first_lines_of_text(source, target, race):
    """The quick form: both read a copy of the first 50,000 lines of a text with no header."""
    if _format_of(whole := Path(source).with_suffix(".txt"), target) != "glove":
        pytest.skip(f"needs {whole.name} beside the source, in GloVe's format")
    file = target.with_suffix(".txt")
    with whole.open("rb") as lines, file.open("wb") as copy:
        copy.writelines(itertools.islice(lines, 50_000))
    answers, _ = race(
        "convert 50,000 lines of .txt",
        lambda: fastsim.convert(file, target, overwrite=True),
        {"gensim": lambda: KeyedVectors.load_word2vec_format(file, no_header=True)},
        target=15,
    )
    words = [word for word in answers["gensim"].index_to_key if word is not None]
    assert answers["fastsim"][words].tobytes() == answers["gensim"][words].tobytes()


def test_memory(source, target, record):
    peak = peak_memory(f"fastsim.convert({source!r}, {str(target)!r}, memory='32MB')")
    record("convert, memory=32MB", f"{peak.whole / MIB:.0f} MiB", "256 MiB", "the whole process")
    assert peak.whole < 256 * MIB


def test_three_million_rows(target, record):
    seconds, computing, peaks = {}, {}, {}
    for rows in (750_000, 3_000_000):
        target.unlink(missing_ok=True)
        start, used = time.perf_counter(), os.times().children_user
        code = f"fastsim.convert(blocks({rows}), {str(target)!r}, memory='32MB')"
        peaks[rows] = peak_memory(code, GENERATED).whole / MIB
        seconds[rows] = time.perf_counter() - start
        computing[rows] = os.times().children_user - used
    detail = ", ".join(f"{n:,} rows {seconds[n]:.1f} s and {peaks[n]:.0f} MiB" for n in peaks)
    record("convert 3,000,000 x 300, memory=32MB", f"{peaks[3_000_000]:.0f} MiB", "256 MiB", detail)
    growth, own_growth = (times[3_000_000] / times[750_000] for times in (seconds, computing))
    detail = f"{own_growth:.1f}x the processor time outside the operating system"
    record("convert 4 times the rows", f"{growth:.1f}x the time", "linear", detail)
    with fastsim.open(target) as store:
        assert store.index("word2999999") == len(store) - 1 == 2_999_999
    assert peaks[3_000_000] < 256


def _format_of(file, scratch):
    if not file.is_file():
        return None
    with fastsim.convert(file, scratch, limit=1, overwrite=True) as first_row:
        return first_row.report.format
