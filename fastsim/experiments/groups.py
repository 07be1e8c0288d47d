"""The groups of a matrix's words: as a user names them, or as the design shows them.

Words of one group are not exchangeable with others, and may err together.
"""

import math
import os
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr

from fastsim.datasets.matrices import Judgements
from fastsim.datasets.table import TableSource, UserTable, table_of
from fastsim.engine.rowset import Rows
from fastsim.experiments.permuting import control_curves, residual_ranks
from fastsim.kernels.exact import Doubles
from fastsim.stats.base import two_sided
from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.support.display import quoted
from fastsim_store.text.headers import VAGUE_WORD_NAMES, WORD_NAMES
from fastsim_store.text.numbers import is_missing
from fastsim_store.text.sheets import cell_text, trimmed

Groups: TypeAlias = TableSource | Mapping[str, Any] | pd.Series | Sequence[Any] | NDArray[Any]

_GROUP_NAMES = ["group", "category", "class", "cluster", "domain", "condition"]
_DENSE = 0.25  # the share of a group's pairs that must be judged for the design to show it
_PERFECT = 1 - 1e-12


def named_groups(
    groups: Groups, labels: list[str], order: list[str] | None, encoding: str | None
) -> Rows:
    """Number the group that the user gives each label. A plain list is in the words' `order`."""
    names = group_names(memberships(groups, labels, order, encoding), labels)
    codes, distinct = pd.factorize(np.array(names, object))
    if not 1 < len(distinct) < len(labels):
        raise InputError(
            f"groups puts the {len(labels):,} words in {len(distinct):,}. It needs at least two "
            "groups, and one of several words"
        )
    return np.asarray(codes, np.int64)


def group_names(members: list[tuple[str, str]], labels: list[str]) -> list[str]:
    """Name each label's group. Names that differ only in case or Unicode form are one."""
    spellings: dict[str, str] = {}
    exact: dict[str, set[str]] = {}
    folded: dict[str, set[str]] = {}
    for word, group in members:
        if group:
            name = spellings.setdefault(unicodedata.normalize("NFC", group).casefold(), group)
            exact.setdefault(word, set()).add(name)
            folded.setdefault(word.casefold(), set()).add(name)
    names = []
    for label in labels:
        text = trimmed(label)
        given = sorted(exact.get(text) or folded.get(text.casefold(), set()))
        if len(given) != 1:
            held = " and ".join(map(quoted, given)) or "none"
            raise InputError(
                f"groups needs one group for each word, but {quoted(label)} has {held}"
            )
        names += given
    return names


def memberships(
    groups: Groups, labels: list[str], order: list[str] | None, encoding: str | None
) -> list[tuple[str, str]]:
    """List each word with its group, which is "" where none is given."""
    members = []
    for word, group in _entries(groups, labels, order, encoding):
        if not pd.api.types.is_scalar(group):
            raise InputTypeError(f"groups needs one name or number a word, not {group!r:.60}")
        name = "" if pd.isna(group) else trimmed(cell_text(group))
        members.append((trimmed(cell_text(word)), "" if is_missing(name) else name))
    return members


def _entries(
    groups: Any, labels: list[str], order: list[str] | None, encoding: str | None
) -> list[tuple[Any, Any]]:
    if isinstance(groups, str | os.PathLike | pd.DataFrame):
        names = [*WORD_NAMES, *VAGUE_WORD_NAMES, *_GROUP_NAMES]
        return _of_table(table_of(groups, "groups", names, encoding), labels)
    if isinstance(groups, pd.Series) and pd.api.types.is_integer_dtype(groups.index):
        groups = groups.tolist()
    if isinstance(groups, Mapping | pd.Series):
        return list(groups.items())
    if not isinstance(groups, Sequence | pd.Index | pd.Categorical) and np.ndim(groups) != 1:
        raise InputTypeError(
            "groups must be a dict from word to group, a Series, a table or a list"
        )
    if order is None or len(order) != len(groups):
        raise InputError(
            "groups as a list needs one entry for each of words=, or for each row of a labelled "
            "DataFrame. Or give a dict from word to group"
        )
    return list(zip(order, groups, strict=True))


def _of_table(table: UserTable, labels: list[str]) -> list[tuple[str, str]]:
    """Pair the column that holds most of the labels with the column of groups."""
    wanted = set(map(str.casefold, labels))
    columns = [table.cells(column) for column in range(table.width)]
    named = table.find(*_GROUP_NAMES)
    headed = table.find(*WORD_NAMES, *VAGUE_WORD_NAMES)

    def likeness(column: int) -> tuple[int, bool, bool, int]:
        cells = set(map(str.casefold, columns[column]))
        return len(wanted & cells), column != named, column == headed, len(cells)

    words = columns[max(range(table.width), key=likeness)]
    others = [cells for cells in columns if cells is not words]
    if named is None and len(others) > 1:
        raise InputError(f"groups: {table.origin} needs a column named group, or only two columns")
    return list(zip(words, others[0] if named is None else columns[named], strict=True))


def design_groups(used: Judgements, control: Doubles | None) -> list[Rows]:
    """Find the groups that a same-or-different control names, and those that hold all the pairs."""
    size = len(used.labels)
    complete = len(used.first) == size * (size - 1) // 2
    found = []
    if control is not None and len(levels := np.unique(control)) == 2:
        for same in (control == level for level in levels):
            codes, dense = _components(size, used.first[same], used.second[same])
            if (complete or dense) and ((codes[used.first] == codes[used.second]) == same).all():
                found.append(codes)
                break
    if not complete:
        codes, dense = _components(size, used.first, used.second)
        found += [codes] if dense and codes.any() else []
    return found


def _components(size: int, first: Rows, second: Rows) -> tuple[Rows, bool]:
    """Number the sets of words that pairs link, and tell whether most pairs lie in dense sets.

    A list of pairs with few words in common falls into sets too, but those are no groups.
    """
    links = coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    codes = connected_components(links, directed=False)[1].astype(np.int64)
    words = np.bincount(codes)
    pairs = np.bincount(codes[first], minlength=len(words))
    dense = pairs >= np.maximum(words, _DENSE * words * (words - 1) / 2)
    return codes, bool(2 * pairs[dense].sum() > len(first))


def pools(groupings: list[Rows], size: int) -> Rows:
    """Number the sets of words that may change places: those that no grouping tells apart."""
    pool = np.zeros(size, np.int64)
    for codes in groupings:
        # Words that are alone in their groups are all alike.
        shared = np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)
        pool = np.unique(pool * (size + 1) + shared, return_inverse=True)[1]
    return pool


def difference_over_groups(
    scores: list[Doubles], values: Doubles, control: Doubles | None, used: Judgements, codes: Rows
) -> float:
    """Test the difference of two stores' correlations by leaving out each group in turn."""
    count = int(codes.max()) + 1
    rhos = []
    for code in range(-1, count):  # first with none left out
        words = codes != code
        kept = words[used.first] & words[used.second]
        if kept.any():
            curves = control_curves(None if control is None else control[kept], int(kept.sum()))
            judged, *models = (residual_ranks(each[kept], curves) for each in (values, *scores))
        if not kept.any() or not judged.any():
            word = quoted(used.labels[words.argmin()])
            raise InputError(f"without the group of {word}, there is no correlation")
        rhos.append([judged @ model for model in models])
    scaled = np.array(rhos) if np.abs(rhos).max() > _PERFECT else np.arctanh(rhos)
    gaps = scaled[:, 0] - scaled[:, 1]
    if not gaps.any():
        return 1.0
    if (spread := math.sqrt((count - 1) * gaps[1:].var())) < 1e-12:
        raise InputError("it is the same whichever group is left out")
    return two_sided(t := gaps[0] / spread, stdtr(count - 1, -abs(t))).p
