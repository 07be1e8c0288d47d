"""QVEC: how well a store's dimensions line up with linguistic features."""

from typing import NamedTuple

import pandas as pd

from fastsim import stats
from fastsim.datasets import DataDir
from fastsim.datasets.auxiliary import supersenses
from fastsim.evaluation.protocol import Protocol, get_protocol
from fastsim.evaluation.safeguards.context import Context, TooFewError
from fastsim.evaluation.section import Section
from fastsim.stats.base import finite
from fastsim_store.errors import InputTypeError
from fastsim_store.store import StoreLike, using

TITLE = "QVEC"


class Qvec(NamedTuple):
    """QVEC, QVEC-CCA's mean and largest correlation, and the words `used` of the `total`."""

    qvec: float
    cca_mean: float
    cca_largest: float
    used: int
    total: int


def qvec(
    store: StoreLike,
    features: pd.DataFrame | None = None,
    *,
    protocol: str | Protocol = "default",
    data_dir: DataDir = None,
) -> Qvec:
    """QVEC and QVEC-CCA against `features`, indexed by word; by default SemCor's supersenses."""
    features = supersenses(data_dir) if features is None else features
    if not isinstance(features, pd.DataFrame) or features.index.inferred_type != "string":
        raise InputTypeError("features must be a DataFrame of numbers whose index is words")
    with using(store) as opened:
        rows = get_protocol(protocol).look_up(opened, features.index.tolist())
        vectors = opened.raw.vectors.take(rows[rows >= 0])
    if len(vectors) <= max(2, vectors.shape[1] + 1):
        raise TooFewError(
            f"the store knows {len(vectors):,} of the {len(features):,} words with features, and "
            f"{vectors.shape[1]:,} dimensions would fit so few perfectly"
        )
    known = finite(features, "features", 2)[rows >= 0]
    return Qvec(stats.qvec(vectors, known), *stats.qvec_cca(vectors, known), len(known), len(rows))


def section(context: Context) -> Section:
    found = context.each_store(qvec, supersenses(context.data_dir))
    text = (
        "The features are the shares of each word's uses in SemCor's 41 noun and verb supersenses. "
        "QVEC sums each dimension's best correlation with a feature, and changes if the space is "
        "rotated. QVEC-CCA, given as the mean and the largest canonical correlation, does not. "
        "Both rise with the number of dimensions and depend on which words are known."
    )
    table = pd.DataFrame(
        [(name, context.stores[name].dim, *result) for name, result in found.items()],
        columns=["store", "dimensions", "QVEC", "CCA mean", "CCA largest", "used", "total"],
    )
    return context.section(TITLE, text, {"Alignment with supersenses": table})
