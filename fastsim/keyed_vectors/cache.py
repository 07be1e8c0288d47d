"""Stores in the cache folder, each converted once from a word2vec file."""

import codecs
import hashlib
import os
import re
import stat
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from fastsim_store.cache import made_once, open_held, remove
from fastsim_store.errors import FileError, InputError
from fastsim_store.format.words import encoded
from fastsim_store.sources.base import Request
from fastsim_store.store import Store
from fastsim_store.support.display import quoted
from fastsim_store.support.paths import cache_folder
from fastsim_store.support.resources import Resources
from fastsim_store.text.streams import reading
from fastsim_store.write.atomic import atomic_target

_SAMPLE_BYTES = 2**16


class UndecodableError(InputError, UnicodeDecodeError):
    """What gensim raises, with a message that names the file and the remedy."""

    advice = ""

    def __str__(self) -> str:
        return self.advice or super().__str__()


@dataclass(frozen=True)
class Word2VecFile:
    """A file, with every option that decides what is read from it."""

    path: Path
    format: str
    encoding: str
    errors: str
    limit: int | None

    def decode(self, word: bytes, origin: object) -> str:
        try:
            return word.decode(self.encoding, self.errors)
        except UnicodeDecodeError as error:
            refusal = UndecodableError(*error.args)
            refusal.advice = (
                f"{origin}: the word {quoted(word)} is not valid {self.encoding}. Name its "
                'encoding=, or give unicode_errors="replace"'
            )
            raise refusal from None


def cached_store(file: Word2VecFile, resources: Resources) -> Store:
    version = _version(file.path)
    folder = cache_folder() / "stores"
    real = file.path.resolve()
    name = re.sub(r"[^A-Za-z0-9]+", "_", real.name)[:40]  # for whoever reads a message
    stem = f"{name}-{_digest(*astuple(replace(file, path=real)))}"
    path = folder / f"{stem}-{version}.h5"

    def make() -> Store:
        store = _convert(file, path, version, resources)
        for outdated in set(folder.glob(f"{stem}-*.h5")) - {path}:
            with suppress(OSError):
                remove(outdated, if_unsure=False)
        return store

    return made_once(path, real, resources, make, turn=folder / stem)


def _convert(file: Word2VecFile, target: Path, version: str, resources: Resources) -> Store:
    # Opening a store that is there already needs none of the readers.
    from fastsim_store.convert import reader_share, warn_of_oddities
    from fastsim_store.sources.opening import open_source
    from fastsim_store.write.writer import write_store

    request = Request(reader_share(resources, target), format=file.format, limit=file.limit)
    options = {} if file.limit is None else {"limit": str(file.limit)}
    with atomic_target(target, True) as temporary, open_source(file.path, request) as table:
        blocks = ((_in_utf8(words, file), vectors) for words, vectors in table.blocks)
        write_store(temporary, replace(table, blocks=blocks), options, resources)
        if _version(file.path) != version:
            raise FileError(f"{file.path} changed while it was being read. Load it again")
    store = open_held(target)
    warn_of_oddities(store.report)
    return store


def _in_utf8(words: list[bytes], file: Word2VecFile) -> list[bytes]:
    """Recode the words, less the line feed that gensim drops before each in a binary file."""
    words = [word.lstrip(b"\n") for word in words]
    if codecs.lookup(file.encoding).name == "utf-8":
        with suppress(UnicodeDecodeError):  # word by word, a load takes about 5% longer
            b" ".join(words).decode()
            return words
    return [encoded(file.decode(word, file.path)) for word in words]


def _version(path: Path) -> str:
    """Digest a file's size, times and ends. Times alone can miss a change: copies keep them."""
    with reading(str(path)):
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise InputError(f"{path} is not an ordinary file. Convert it with fastsim.convert")
        with path.open("rb") as file:
            head = file.read(_SAMPLE_BYTES)
            file.seek(-min(_SAMPLE_BYTES, status.st_size), os.SEEK_END)
            tail = file.read(_SAMPLE_BYTES)
    return _digest(status.st_size, status.st_mtime_ns, status.st_ctime_ns, head, tail)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(list(map(str, facts))).encode()).hexdigest()[:16]
