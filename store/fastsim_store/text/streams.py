"""Bytes from a file, standard input, a decompressor or an archive, read from front to back."""

import bz2
import gzip
import io
import lzma
import os
import stat
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim_store.errors import FastsimError, FileError, InputError, MissingFileError
from fastsim_store.support.display import printable
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.scratch import TempDir

_PIECE = 2**18
_MOST_LAYERS = 4
_DAMAGE = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


class Stream(io.BufferedIOBase):
    """A source of bytes that lets a reader look ahead, and names itself in every error.

    `size` is the length in bytes where that is certain. `path` is the file on disk that the bytes
    come from, and `seekable_file` is set if they are that very file's.
    """

    def __init__(
        self,
        file: Any,
        name: str,
        *,
        size: int | None = None,
        path: Path | None = None,
        seekable_file: BinaryIO | None = None,
    ) -> None:
        self.name = name
        self.size = size
        self.path = path
        self.seekable_file = seekable_file
        self._file = file
        self._ahead = b""

    def readable(self) -> bool:
        return True

    def head(self, count: int) -> bytes:
        """Return the next bytes and leave them unread. There are fewer only at the end."""
        if len(self._ahead) < count:
            self._ahead = self.read(count)
        return self._ahead[:count]

    def read(self, count: int | None = -1, /) -> bytes:
        """Read as many bytes as asked for, or fewer only at the end."""
        wanted = sys.maxsize if count is None or count < 0 else count
        pieces = [self._ahead[:wanted]]
        self._ahead = self._ahead[wanted:]
        wanted -= len(pieces[0])
        with reading(self.name):
            while wanted and (piece := self._file.read(min(wanted, 2**23))):
                pieces.append(piece)
                wanted -= len(piece)
        return b"".join(filter(None, pieces))

    read1 = read

    def fill(self, out: NDArray[np.uint8]) -> int:
        """Read straight into `out`, and return the count: short only at the end."""
        done = min(len(self._ahead), len(out))
        out.data[:done] = self.read(done)
        with reading(self.name):
            while done < len(out) and (count := self._file.readinto(out.data[done:])):
                done += count
        return done

    def exactly(self, count: int) -> bytes:
        if len(data := self.read(count)) < count:
            raise truncated(self.name)
        return data

    def array(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        values = np.empty(shape, dtype)
        if self.fill(values.reshape(-1).view(np.uint8)) < values.nbytes:
            raise truncated(self.name)
        return values

    def drain(self) -> None:
        """Read to the end, which is where a decompressor tests its checksum."""
        while self.seekable_file is None and self.read(_PIECE):
            pass

    def require(self, count: int, what: str) -> None:
        """Refuse a declared length that the file cannot hold."""
        if self.size is not None and self.size < count:
            raise InputError(
                f"{self.name} is truncated: {what} need {count:,} bytes, but it has {self.size:,}"
            )

    def sibling(self, name: str) -> Path | None:
        return None if self.path is None else file_in(self.path.parent, name)

    def on_disk(self, files: ExitStack, temp_dir: TempDir) -> tuple[BinaryIO, int]:
        """Return a file for random access, and the offset in it of the next unread byte."""
        if self.seekable_file is not None:
            return self.seekable_file, self.seekable_file.tell() - len(self._ahead)
        folder = os.fspath(temp_dir or tempfile.gettempdir())
        try:
            copy = files.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            while piece := self.read(_PIECE):
                copy.write(piece)
            copy.seek(0)
        except FastsimError:
            raise
        except OSError as error:
            raise FileError(
                f"cannot keep a temporary copy of {self.name} in {folder}: {error.strerror}. "
                "Name another folder with temp_dir (--temp-dir)"
            ) from error
        return copy, 0


def file_in(folder: Path, name: str) -> Path | None:
    return folder / name if os.path.isfile(folder / name) else None


def truncated(name: str) -> InputError:
    return InputError(f"{name} is truncated: it ends in the middle of its data")


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except FastsimError:
        raise
    except FileNotFoundError as error:
        raise MissingFileError(f"{name} does not exist") from error
    except EOFError as error:
        raise truncated(name) from error
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno:
            raise FileError(f"cannot read {name}: {error.strerror}") from error
        # gzip and bz2 report bad data as an OSError without a number.
        raise InputError(f"{name} is damaged or truncated: {printable(str(error))}") from error


def open_path(path: Path, files: ExitStack) -> Stream:
    name = printable(str(path))
    if "\0" in str(path):
        raise MissingFileError(f"{name} does not exist")
    with reading(name):
        file = files.enter_context(open(path.expanduser(), "rb"))  # noqa: SIM115
        status = os.fstat(file.fileno())
    note_inputs(path)
    if not stat.S_ISREG(status.st_mode):
        return Stream(file, name)
    return Stream(file, name, size=status.st_size, path=path.expanduser(), seekable_file=file)


def open_input(path: str | os.PathLike[str], files: ExitStack) -> Stream:
    """Open a file or, for "-", standard input."""
    if path == "-":
        note_inputs(sys.stdin.buffer)
        return Stream(sys.stdin.buffer, "standard input")
    return open_path(Path(path), files)


def open_member(archive: zipfile.ZipFile, member: str, within: Stream, files: ExitStack) -> Stream:
    name = f"{within.name}/{printable(member)}"
    with reading(name):
        try:
            file = files.enter_context(archive.open(member))
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"{name} is encrypted, damaged, or compressed by a method that Python lacks, such "
                "as Deflate64. Unpack it with another tool"
            ) from error
    return Stream(file, name, size=archive.getinfo(member).file_size)


def unwrapped(stream: Stream, files: ExitStack) -> Stream:
    """Take any gzip, bzip2 or xz compression off a stream."""
    for _ in range(_MOST_LAYERS):
        head = stream.head(10)
        file: io.BufferedIOBase
        if head.startswith(b"\x1f\x8b\x08"):
            file = gzip.GzipFile(fileobj=stream, mode="rb")
        elif head.startswith(b"BZh") and head[4:] in (b"1AY&SY", b"\x17rE8P\x90"):
            file = bz2.BZ2File(stream)
        elif head.startswith(b"\xfd7zXZ\x00"):
            file = lzma.LZMAFile(stream)  # type: ignore[arg-type]  # noqa: SIM115
        else:
            return stream
        stream = Stream(files.enter_context(file), stream.name, path=stream.path)
    raise InputError(f"{stream.name} is compressed more than {_MOST_LAYERS - 1} times over")
