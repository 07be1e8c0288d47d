"""A piece of a report, which every format can show."""

from dataclasses import dataclass, field

import pandas as pd

from fastsim.figures import Plot


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""  # plain paragraphs, with a blank line between them
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by caption; no index is shown
    plots: list[Plot] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what failed; they set the exit status
    footnote: str = ""  # paragraphs below the tables
    leads_with_table: bool = False  # the first table is the summary, and is never folded away

    def has_text(self) -> bool:
        """Whether a format without pictures has anything to show."""
        return bool(self.text or self.tables)


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a column of notes that holds none."""
    return table.drop(columns="note") if "note" in table and not table["note"].any() else table
