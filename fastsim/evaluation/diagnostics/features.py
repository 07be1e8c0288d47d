"""QVEC: how well a store's dimensions line up with linguistic features."""

from typing import NamedTuple

import pandas as pd

from fastsim import stats
from fastsim.datasets import DataDir
from fastsim.datasets.public import supersenses
from fastsim.evaluation.diagnostics.options import (
    Context,
    Finding,
    TooFewError,
)
from fastsim.evaluation.protocol import Protocol, rows_of, rows_only
from fastsim.stats.base import finite
from fastsim_store.errors import InputTypeError
from fastsim_store.store import StoreLike, using
from fastsim_store.support.arguments import checked


class Qvec(NamedTuple):
    """QVEC, QVEC-CCA's mean and largest correlation, and the words `used` of the `total`."""

    qvec: float
    cca_mean: float
    cca_largest: float
    used: int
    total: int


@checked
def qvec(
    store: StoreLike,
    features: pd.DataFrame | None = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> Qvec:
    """QVEC and QVEC-CCA: how well a store's dimensions line up with linguistic features.

    Parameters
    ----------
    store : Store or path
        The vectors.
    features : pandas.DataFrame, optional
        Numbers, indexed by word. The default is SemCor's supersenses.
    protocol : str or Protocol, default "default"
        How words are looked up.
    data_dir : path, optional
        The folder of the public data sets.

    Returns
    -------
    Qvec
        `qvec`, `cca_mean`, `cca_largest`, and the words `used` of the `total`.

    Examples
    --------
    >>> round(fastsim.safeguards.qvec("minilm.h5").cca_mean, 2)
    0.52
    """
    features = supersenses(data_dir) if features is None else features
    if not isinstance(features, pd.DataFrame) or features.index.inferred_type != "string":
        raise InputTypeError("features must be a DataFrame of numbers whose index is words")
    with using(store) as opened:
        rows = rows_of(opened, features.index.tolist(), rows_only(protocol))
        vectors = opened.raw.vectors.take(rows[rows >= 0])
    if len(vectors) <= max(2, vectors.shape[1] + 1):
        raise TooFewError(
            f"the store knows {len(vectors):,} of the {len(features):,} words with features, and "
            f"{vectors.shape[1]:,} dimensions would fit so few perfectly"
        )
    known = finite(features, "features", 2)[rows >= 0]
    return Qvec(stats.qvec(vectors, known), *stats.qvec_cca(vectors, known), len(known), len(rows))


def diagnose(context: Context) -> Finding:
    found = context.each_store(qvec, supersenses(context.data_dir))
    table = pd.DataFrame(
        [(name, context.stores[name].dim, *result) for name, result in found.items()],
        columns=["store", "dimensions", "QVEC", "CCA mean", "CCA largest", "used", "total"],
    )
    return context.found({"Alignment with supersenses": table})
