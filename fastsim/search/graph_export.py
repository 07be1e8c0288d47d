"""A graph in the formats in which benchmarks of approximate search keep their true neighbours."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastsim_store.errors import InputError
from fastsim_store.format.layout import Layout
from fastsim_store.format.rows import Rows
from fastsim_store.store import Store
from fastsim_store.support.resources import Resources
from fastsim_store.support.threads import spans
from fastsim_store.write.hdf5_output import new_hdf5

Lines = Iterable[tuple[int, Rows, NDArray[np.float64]]]  # the first's number, rows and scores

_FORMAT_OF_SUFFIX = {
    ".ivecs": "ivecs",
    ".ibin": "ibin",
    ".hdf5": "ann-benchmarks",
    ".h5": "ann-benchmarks",
}


def chosen_format(path: Path, format: str | None) -> str:
    choices = list(dict.fromkeys(_FORMAT_OF_SUFFIX.values()))
    if format is None and path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise InputError(
            f"cannot tell a format from the target's name {path.name!r}. End it in one of "
            f"{', '.join(_FORMAT_OF_SUFFIX)}, or give format= (--format): {', '.join(choices)}"
        )
    if format not in [None, *choices]:
        raise InputError(f"a graph has no format {format!r}. Choose from {', '.join(choices)}")
    return format or _FORMAT_OF_SUFFIX[path.suffix.lower()]


def write_rows(
    path: Path, format: str, shape: tuple[int, int], lines: Lines, resources: Resources
) -> None:
    """Write int32 rows. ibin starts with the shape, and ivecs starts each line with its length."""
    with path.open("wb") as file, resources.progress_bar("Exporting", shape[0]) as advance:
        if format == "ibin":
            file.write(np.array(shape, "<u4").data)
        for _, rows, _ in lines:
            values = rows if format == "ibin" else np.insert(rows, 0, shape[1], axis=1)
            file.write(values.astype("<i4").tobytes())
            advance(len(rows))


def write_ann_benchmarks(
    path: Path,
    tables: dict[str, tuple[Store, int]],
    k: int,
    metric: str,
    lines: Lines,
    resources: Resources,
) -> None:
    """Write "train" and "test", each the leading rows of a store, and then the true neighbours."""
    with new_hdf5(path) as output:
        for name, (store, count) in tables.items():
            array = output.reserve(name, Layout(np.dtype("<f4"), count, store.dim), matrix=True)
            with resources.progress_bar(f"Copying {name}", count) as advance:
                for start, stop in spans(count, array.chunk_rows):
                    array.write(start, store.vectors[start:stop])
                    advance(stop - start)
        neighbours, distances = (
            output.reserve(name, Layout(np.dtype(kind), tables["test"][1], k), matrix=True)
            for name, kind in {"neighbors": "<i4", "distances": "<f4"}.items()
        )
        for first, rows, scores in lines:
            turned = {"euclidean": scores, "dot": -scores}.get(metric, 1 - scores)
            neighbours.write(first, rows.astype("<i4"))
            distances.write(first, np.where(rows < 0, np.inf, turned).astype("<f4"))
        output.label("dimension", tables["train"][0].dim)
        distance = "angular" if metric == "cosine" else metric
        for name, text in {"type": "dense", "distance": distance, "point_type": "float"}.items():
            output.label(name, text, variable=True)
