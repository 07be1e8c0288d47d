"""The public data sets, and users' own ratings, choices and analogies."""

from fastsim.datasets.download import DataDir, fetch, locate
from fastsim.datasets.own import read_task
from fastsim.datasets.public import (
    concrete_words,
    concreteness,
    load,
    scws_contexts,
    supersenses,
    trec,
)
from fastsim.datasets.registry import DATASETS
from fastsim.datasets.task import Task

__all__ = [
    "DATASETS",
    "DataDir",
    "Task",
    "concrete_words",
    "concreteness",
    "fetch",
    "load",
    "locate",
    "read_task",
    "scws_contexts",
    "supersenses",
    "trec",
]
