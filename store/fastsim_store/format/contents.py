"""What a store file says that it holds, checked before any of it is used."""

from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from fastsim_store.errors import StoreError
from fastsim_store.format import layout
from fastsim_store.format.checksums import checksum_layout
from fastsim_store.format.codecs import VERSIONS, Codec
from fastsim_store.format.codes import Levels
from fastsim_store.format.hdf5_input import Catalogue, catalogue, is_hdf5
from fastsim_store.format.layout import MAX_DIM, MAX_ROWS, Layout
from fastsim_store.format.report import ConversionReport
from fastsim_store.format.rows import CheckedArray, OpenFile, RowArray
from fastsim_store.format.subwords import subword_layouts


class Contents(NamedTuple):
    identity: str
    report: ConversionReport
    codec: Codec | None  # None for codes of a later release
    arrays: dict[str, CheckedArray]

    def outline(self) -> object:
        """A summary, equal for two files only if a reader of one may go on with the other."""
        places = {name: (a.run_rows, a.run_offsets.tolist()) for name, a in self.arrays.items()}
        return self.identity, self.report.to_json(), self.codec, places


def read_contents(file: OpenFile) -> Contents:
    if not is_hdf5(file):
        raise StoreError(
            f"{file.path} is not a store. If it holds vectors, make one with `fastsim convert`"
        )
    with catalogue(file) as found:
        values = _read_format(file, found)
        report = _read_report(file, found)
        codec = _read_codec(file, found, report.dim)
        layouts = layout.core_layouts(report.rows, report.dim, values)
        layouts |= codec.layouts(report.rows) if codec else {}
        layouts |= subword_layouts(report.subwords, report.dim)
        arrays = _checked_arrays(found, layouts)
        return Contents(str(found.attribute("identity")), report, codec, arrays)


def _checked_arrays(found: Catalogue, layouts: dict[str, Layout]) -> dict[str, CheckedArray]:
    """Find each array with its checksums, and with its row checks if the store has any."""
    arrays = {}

    def add(name: str, plain: RowArray, row_checks: RowArray | None = None) -> None:
        sums = found.array(f"checksums/{name}", checksum_layout(plain))
        arrays[name] = CheckedArray(plain, name, sums, row_checks)

    for name, expected in layouts.items():
        plain = found.array(name, expected)
        of_rows = f"row_checks/{name}"
        if name in layout.SCATTERED and found.has("row_checks"):
            add(of_rows, found.array(of_rows, layout.row_checks_layout(len(plain))))
        add(name, plain, arrays.get(of_rows))
    return arrays


def _read_format(file: OpenFile, found: Catalogue) -> np.dtype[Any]:
    """Refuse an unknown format, and give the type of the vectors' values."""
    version = found.attribute("format_version")
    if found.attribute("format") != layout.FORMAT_NAME or not isinstance(version, int):
        raise StoreError(f"{file.path} is an HDF5 file, but not a complete fastsim store")
    if version == layout.FLOAT32_FORMAT:
        return layout.FLOAT32
    if version != layout.NARROW_FORMAT:
        raise StoreError(
            f"{file.path} has format version {version}, and this release reads versions up to "
            f"{layout.NARROW_FORMAT}. Upgrade fastsim, or convert the source again"
        )
    named = found.attribute("values")
    for dtype, name in layout.NARROW.items():
        if name == named:
            return dtype
    raise StoreError(
        f"{file.path} has format version {version}, but no type of values that this release "
        "knows. Upgrade fastsim, or convert the source again"
    )


def _read_codec(file: OpenFile, found: Catalogue, dim: int) -> Codec | None:
    version = found.attribute("codes_version")
    if not isinstance(version, int) or version not in VERSIONS:
        return None
    if version < 3:
        return Codec(version, Levels(dim))
    try:
        return Codec(version, Levels.from_json(str(found.attribute("levels")), dim))
    except ValueError as error:
        raise file.damaged("its levels cannot be read") from error


def _read_report(file: OpenFile, found: Catalogue) -> ConversionReport:
    text = str(found.attribute("report"))
    if found.attribute("report_checksum") not in (None, xxh3_64_hexdigest(text.encode())):
        raise file.damaged("the checksum of its conversion report fails")
    try:
        report = ConversionReport.from_json(text)
    except ValueError as error:
        raise file.damaged("its conversion report cannot be read") from error
    if not (0 <= report.repeats < report.rows <= MAX_ROWS and 1 <= report.dim <= MAX_DIM):
        raise file.damaged(f"it declares {report.rows:,} x {report.dim:,} values")
    return report
