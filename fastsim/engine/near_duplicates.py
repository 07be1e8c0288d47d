"""Vectors so alike that neither screen can tell them apart, and what can be done about them."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from fastsim.engine.blocks import excluded_rows
from fastsim.engine.gather import gather, gather_ascending
from fastsim.engine.rowset import Candidates, Rows, RowSet, mark_rows
from fastsim.kernels.exact import Floats
from fastsim_store.format.reader import StoreFile
from fastsim_store.support.threads import slices, spans

_LEAST_GROUP = 64
_MOST_GROUPS = 16
_ALIKE = 0.999  # cosine
_SAMPLE_RUNS = 8
_SAMPLE_RUN = 256
_COMMON = 4  # copies in the sample
_VALUES_AT_ONCE = 2**17


def tight_groups(vectors: Floats) -> list[Rows]:
    """Split a batch of queries into its large, tight clusters and the rest.

    The float path centres on its queries' mean, and its error shrinks with their spread. A cluster
    that is searched alone therefore gets a bound fine enough to order its own members.
    """
    rest = np.ones(len(vectors), bool)
    groups = []
    least = max(_LEAST_GROUP, len(vectors) // _MOST_GROUPS)
    if len(vectors) >= 2 * least:
        with np.errstate(all="ignore"):  # extreme lengths give NaN, which joins no group
            norms = np.sqrt(np.vecdot(vectors, vectors))
            for leader in range(0, len(vectors), -(-len(vectors) // (2 * _MOST_GROUPS)) | 1):
                if rest[leader]:
                    cosines = np.vecdot(vectors, vectors[leader]) / (norms * norms[leader])
                    if (alike := rest & (cosines > _ALIKE)).sum() >= least:
                        groups.append(np.flatnonzero(alike))
                        rest &= ~alike
    return [*groups, np.flatnonzero(rest)] if rest.any() else groups


def surplus_copies(raw: StoreFile, candidates: Candidates, enough: int) -> NDArray[np.uint8] | None:
    """A bit for each row that equals `enough` earlier candidates, and so loses every tie.

    No bound can part equal rows, so a table that is half zeros would otherwise be half rescored.
    Only the vectors that a sample shows to be common are looked for, as only those cost much.
    """
    total = len(candidates.rows)
    step = max(1, _VALUES_AT_ONCE // raw.dim)
    common = _common_vectors(raw, candidates.rows, step) if total > 2 * enough else []
    if not common:
        return None
    bits = np.zeros(-(-raw.rows // 8), np.uint8)
    seen = [0] * len(common)
    for span in spans(total, 2**14):
        rows = candidates.rows.read(*span)
        rows = rows[excluded_rows(raw, candidates, rows) == 0]
        norms = gather(raw.norms, rows)[:, 0]
        for group, (norm, vector) in enumerate(common):
            alike = rows[norms == norm]
            for part in slices(len(alike), step):
                equal = alike[part]
                if norm:
                    equal = equal[(gather(raw.vectors, equal) == vector).all(axis=1)]
                late = equal[max(0, enough - seen[group]) :]
                seen[group] = seen[group] + len(equal)
                mark_rows(bits, late)
    return bits


def _common_vectors(raw: StoreFile, rows: RowSet, most: int) -> list[tuple[float, Floats]]:
    """Find the vectors that recur in a few runs of rows, each with its norm."""
    starts = range(0, len(rows), max(_SAMPLE_RUN, len(rows) // _SAMPLE_RUNS))
    runs = [rows.read(start, start + _SAMPLE_RUN) for start in starts]
    norms = np.concatenate(
        [gather_ascending(raw.norms, run, np.empty((len(run), 2))) for run in runs]
    )[:, 0]
    ordered = np.sort(norms)
    frequent = ordered[_COMMON:][ordered[_COMMON:] == ordered[:-_COMMON]]
    if not len(frequent):
        return []
    places = np.flatnonzero(np.isin(norms, frequent))
    places = places[:: -(-len(places) // most)]
    vectors = gather(raw.vectors, np.concatenate(runs)[places])
    found = Counter(zip(norms[places].tolist(), map(bytes, vectors + np.float32(0)), strict=True))
    groups = [group for group, count in found.most_common(_MOST_GROUPS) if count > 1]
    return [(norm, np.frombuffer(vector, np.float32)) for norm, vector in groups]
