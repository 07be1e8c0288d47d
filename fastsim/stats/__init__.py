"""Significance tests, intervals and scoring formulas on plain numbers and arrays."""

from fastsim.stats.alignment import qvec, qvec_cca
from fastsim.stats.base import Interval, Significance
from fastsim.stats.choice import luce_choice
from fastsim.stats.clustered import Difference, clustered_interval, clustered_test
from fastsim.stats.correlations import (
    mrds,
    mrds_accuracy,
    spearman_interval,
    steiger,
    williams,
    zou_interval,
)
from fastsim.stats.means import (
    accuracy_interval,
    mcnemar,
    mcnemar_interval,
    mean_interval,
    median_interval,
    paired_t,
)
from fastsim.stats.multiplicity import holm
from fastsim.stats.resampling import Bootstrap, paired_bootstrap, paired_permutation
from fastsim.stats.senses import sense_probabilities, sense_similarity

__all__ = [
    "Bootstrap",
    "Difference",
    "Interval",
    "Significance",
    "accuracy_interval",
    "clustered_interval",
    "clustered_test",
    "holm",
    "luce_choice",
    "mcnemar",
    "mcnemar_interval",
    "mean_interval",
    "median_interval",
    "mrds",
    "mrds_accuracy",
    "paired_bootstrap",
    "paired_permutation",
    "paired_t",
    "qvec",
    "qvec_cca",
    "sense_probabilities",
    "sense_similarity",
    "spearman_interval",
    "steiger",
    "williams",
    "zou_interval",
]
