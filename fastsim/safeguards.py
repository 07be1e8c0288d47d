"""The report's diagnostics, each as a function of its own."""

from fastsim.evaluation.safeguards.analogy_controls import analogy_controls
from fastsim.evaluation.safeguards.downstream import downstream_correlations
from fastsim.evaluation.safeguards.features import qvec
from fastsim.evaluation.safeguards.frequency import frequency_bands, frequency_effect
from fastsim.evaluation.safeguards.hubs import csls_pairs
from fastsim.evaluation.safeguards.learned_metric import learn_metric
from fastsim.evaluation.safeguards.luce import luce_association
from fastsim.evaluation.safeguards.probe import probe
from fastsim.evaluation.safeguards.senses import sense_scores

__all__ = [
    "analogy_controls",
    "csls_pairs",
    "downstream_correlations",
    "frequency_bands",
    "frequency_effect",
    "learn_metric",
    "luce_association",
    "probe",
    "qvec",
    "sense_scores",
]
