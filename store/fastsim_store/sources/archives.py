"""The table inside a zip or tar archive, read without unpacking."""

import posixpath
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from fastsim_store.errors import InputError
from fastsim_store.sources.base import Block, Request, Source, listing
from fastsim_store.sources.detection import ARCHIVES, identify, read_format
from fastsim_store.sources.npy import read_npy, read_npz
from fastsim_store.support.display import printable, quoted
from fastsim_store.text.lookalikes import NotATableError
from fastsim_store.text.streams import Stream, open_member, reading


def read_zip(stream: Stream, request: Request) -> Source:
    file, _ = request.on_disk(stream)  # the list of members is at the end
    with reading(stream.name):
        try:
            archive = request.files.enter_context(zipfile.ZipFile(file))
        except (ValueError, NotImplementedError) as error:
            raise zipfile.BadZipFile(error) from error
    names = [name for name in archive.namelist() if _is_content(name)]
    if names and all(name.endswith(".npy") for name in names):
        return read_npz(archive, stream, request)
    if "xl/workbook.xml" in names:
        raise InputError(f"{stream.name} is an Excel workbook. Save it as CSV UTF-8")
    if any(posixpath.basename(name) == "data.pkl" for name in names):
        raise InputError(
            f"{stream.name} is a PyTorch checkpoint, a pickle, which fastsim never loads, since "
            "that can run code. Convert the model's safetensors"
        )
    search = _Search(stream.name, request)
    for name in filter(search.wants, names):
        with ExitStack() as files:
            trial = replace(request, files=files)
            search.look_at(name, open_member(archive, name, stream, trial.files), trial)
    name = search.only_table()
    format, member = identify(open_member(archive, name, stream, request.files), request)
    vocabulary = posixpath.splitext(name)[0] + ".vocab"
    if format == "npy" and request.words is None and vocabulary in names:
        words = open_member(archive, vocabulary, stream, request.files)
        return read_npy(member, replace(request, words=words))
    return checksummed(read_format(format, member, replace(request, member=None)), member, request)


def read_tar(stream: Stream, request: Request) -> Source:
    """Read a tar's table in one pass, so a second is found only once the first is converted."""
    search = _Search(stream.name, request)
    members = _tar_members(stream, search, request)
    for name, member in members:
        if found := search.look_at(name, member, request):
            source = read_format(*found, replace(request, member=None))
            source = checksummed(source, found[1], request)
            return replace(source, blocks=_alone(source.blocks, members, search, request))
    raise search.failure()


def checksummed(source: Source, stream: Stream, request: Request) -> Source:
    """Make a source read its stream to the end, where a decompressor tests its checksum."""

    def blocks() -> Iterator[Block]:
        yield from source.blocks
        if request.limit is None:
            stream.drain()

    return replace(source, blocks=blocks())


def _alone(
    blocks: Iterator[Block],
    members: Iterator[tuple[str, Stream]],
    search: "_Search",
    request: Request,
) -> Iterator[Block]:
    yield from blocks
    if request.member is None or request.limit is None:
        for name, member in members:
            search.look_at(name, member, request)
        search.only_table()


def _tar_members(
    stream: Stream, search: "_Search", request: Request
) -> Iterator[tuple[str, Stream]]:
    with reading(stream.name):
        archive = tarfile.open(fileobj=stream, mode="r|", bufsize=2**16)  # noqa: SIM115
        for entry in request.files.enter_context(archive):
            if entry.isfile() and _is_content(entry.name) and search.wants(entry.name):
                name = f"{stream.name}/{printable(entry.name)}"
                yield entry.name, Stream(archive.extractfile(entry), name, size=entry.size)
    stream.drain()


def _is_content(name: str) -> bool:
    """Tell whether a member is a file of its own: neither a folder nor what macOS adds."""
    hidden = posixpath.basename(name).startswith(("._", ".DS_Store"))
    return not (name.endswith("/") or hidden or "__MACOSX" in name.split("/"))


class _Search:
    """Finds the one member that is a table, among read-me files, licences and word lists."""

    def __init__(self, archive: str, request: Request) -> None:
        self._archive = archive
        self._member = request.member
        self._names: list[str] = []
        self._tables: list[str] = []
        self._refusals: list[InputError] = []

    def wants(self, name: str) -> bool:
        self._names.append(name)
        return self._member in (None, name, posixpath.normpath(name), posixpath.basename(name))

    def look_at(self, name: str, stream: Stream, request: Request) -> tuple[str, Stream] | None:
        # A named format would make a table of every read-me file.
        trial = request if self._member else replace(request, format=None)
        try:
            if name.endswith(".vocab") and not self._member:
                raise NotATableError(f"{stream.name} is a list of words")
            format, stream = identify(stream, trial)
            if format in ARCHIVES:
                raise NotATableError(f"{stream.name} is itself an archive. Take it out first")
        except NotATableError as refusal:
            self._refusals.append(refusal)
            return None
        self._tables.append(name)
        return request.format or format, stream

    def only_table(self) -> str:
        if len(self._tables) != 1:
            raise self.failure()
        return self._tables[0]

    def failure(self) -> InputError:
        archive = self._archive
        names = listing(self._names) or "nothing"
        if self._tables:
            return InputError(
                f"{archive} holds several tables. Name one with member= (--member): "
                + listing(self._tables)
            )
        if len(self._refusals) == 1:
            return self._refusals[0]
        if self._member is not None:
            return InputError(f"{archive} has no table {quoted(self._member)}. It holds {names}")
        if any(name.endswith("/key2row") for name in self._names):
            return InputError(f"{archive} is a spaCy model. Unpack it and convert the folder")
        return InputError(f"{archive} holds no table of vectors, only {names}")
