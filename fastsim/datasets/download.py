"""Finding a data set's files: in the user's folder, or in the cache, downloading if need be."""

import os
from pathlib import Path

from fastsim.datasets.registry import Dataset, dataset_named
from fastsim_store.errors import FileError, InputError, MissingFileError
from fastsim_store.support.arguments import checked
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.paths import as_path, has_digest
from fastsim_store.support.paths import cache_folder as cache_folder

DataDir = str | os.PathLike[str] | None


def _named_folder(data_dir: DataDir) -> Path | None:
    if data_dir is None or (isinstance(data_dir, str) and not data_dir):
        data_dir = os.environ.get("FASTSIM_DATA") or None
    return None if data_dir is None else as_path(data_dir, "data_dir")


def data_folder(data_dir: DataDir) -> Path:
    return _named_folder(data_dir) or cache_folder() / "datasets"


@checked
def locate(file: str, data_dir: DataDir = None) -> Path:
    """Find one file of a public data set, and check its SHA-256.

    Parameters
    ----------
    file : str
        The data set and the file, as in "scws/ratings.txt".
    data_dir : path, optional
        A folder that holds the data sets, which is only read. Default: FASTSIM_DATA, or else the
        cache, where a missing file is downloaded.

    Returns
    -------
    Path

    Examples
    --------
    >>> fastsim.datasets.locate("scws/ratings.txt").name
    'ratings.txt'
    """
    name, _, member = str(file).partition("/")
    dataset = dataset_named(name)
    folder = _named_folder(data_dir)
    if member not in dataset.files:
        raise InputError(f"there is no file {file!r}; {name} has {', '.join(dataset.files):.300}")
    path = data_folder(data_dir) / file
    note_inputs(path)
    if folder is None:
        return _download(dataset, member, data_folder(None))
    remedy = f'Get it with: fastsim datasets {name} --fetch --data-dir "{folder}"'
    if not path.is_file():
        raise MissingFileError(f"{path} does not exist. {remedy}")
    if not is_intact(path, dataset.files[member]):
        raise FileError(f"{path} is not the published file: its SHA-256 differs. {remedy}")
    return path


@checked
def fetch(name: str, data_dir: DataDir = None, *, progress: bool | None = None) -> Path:
    """Download the files of a public data set that are missing or damaged.

    Parameters
    ----------
    name : str
        A key of `DATASETS`.
    data_dir : path, optional
        Where to keep it. Default: FASTSIM_DATA, or else the download cache.
    progress : bool, optional
        Show a progress bar. Default: for a long download on a terminal.

    Returns
    -------
    Path
        The data set's folder.

    Examples
    --------
    >>> fastsim.datasets.fetch("rg65").name
    'rg65'
    """
    dataset = dataset_named(name)
    folder = data_folder(data_dir)
    for member in dataset.files:
        _download(dataset, member, folder, progress)
    return folder / name


def is_present(dataset: Dataset, data_dir: DataDir = None) -> bool:
    folder = data_folder(data_dir) / dataset.name
    return all(is_intact(folder / member, digest) for member, digest in dataset.files.items())


def is_intact(path: Path, digest: str) -> bool:
    try:
        return has_digest(path, f"sha256:{digest}")
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error


def _download(dataset: Dataset, member: str, folder: Path, progress: bool | None = None) -> Path:
    path = folder / dataset.name / member
    digest = dataset.files[member]
    url = dataset.url(member)
    if is_intact(path, digest):
        return path
    from fastsim.datasets.transfer import explained, retrieve  # which loads requests

    offline = (
        "run `fastsim datasets --fetch --data-dir DIR` on a connected machine, copy DIR here, and "
        "name it with FASTSIM_DATA or data_dir (--data-dir)"
    )
    with explained(dataset.name, url, folder, "SHA-256", offline):
        path.parent.mkdir(parents=True, exist_ok=True)
        retrieve(url, f"sha256:{digest}", path, progress)
    return path
