"""Public data that is no task itself, but serves the ridge map and the diagnostics."""

import json

import pandas as pd

from fastsim.datasets.download import DataDir, locate
from fastsim.datasets.public import pinned_rows
from fastsim.datasets.registry import DATASETS


def concreteness(data_dir: DataDir = None) -> pd.DataFrame:
    """The single words of Brysbaert et al., sorted, with their ratings and SUBTLEX counts."""
    rows = pinned_rows(DATASETS["concreteness"], data_dir)[1:]
    records = sorted((row[0], float(row[2]), int(row[7])) for row in rows if row[1] == "0")
    return pd.DataFrame(records, columns=["word", "concreteness", "frequency"])


def concrete_words(data_dir: DataDir = None) -> list[str]:
    """The 37,058 single words of Brysbaert et al., sorted."""
    return list(concreteness(data_dir)["word"])


def scws_contexts(data_dir: DataDir = None) -> pd.DataFrame:
    """The items of `load("scws")`, with each word's `pos`, and its `left` and `right` context.

    A context is text with spaces between its tokens. The columns end in 1 or 2, as the words' do.
    """

    def sides(context: str) -> tuple[str, str]:
        left, _, rest = context.partition("<b>")
        return left.strip(), rest.partition("</b>")[2].strip()

    records = [
        (row[1], row[3], float(row[7]), row[2], row[4], *sides(row[5]), *sides(row[6]))
        for row in pinned_rows(DATASETS["scws"], data_dir)
    ]
    columns = ["word1", "word2", "rating", "pos1", "pos2", "left1", "right1", "left2", "right2"]
    return pd.DataFrame(records, columns=columns)


def supersenses(data_dir: DataDir = None) -> pd.DataFrame:
    """QVEC's oracle: words down, and across the share of their uses in each of 41 supersenses."""
    words, shares = zip(*pinned_rows(DATASETS["qvec"], data_dir), strict=True)
    frame = pd.DataFrame(map(json.loads, shares), index=pd.Index(words, name="word"))
    return frame.fillna(0.0).sort_index(axis="columns")


def trec(data_dir: DataDir = None) -> pd.DataFrame:
    """TREC's questions: `text`, coarse `label`, `fine_label` and `split` ("train" or "test")."""
    records = []
    for split in ("train", "test"):
        for line in locate(f"trec/TREC.{split}", data_dir).read_text("latin-1").splitlines():
            label, _, text = line.partition(" ")
            records.append((text, label.partition(":")[0], label, split))
    return pd.DataFrame(records, columns=["text", "label", "fine_label", "split"])
