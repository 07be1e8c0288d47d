"""Files on the Hugging Face hub, by its client's forms of address and through its cache."""

import posixpath
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fastsim_store.errors import FastsimError, FileError, InputError, MissingFileError
from fastsim_store.sources.base import listing
from fastsim_store.support.display import printable
from fastsim_store.support.paths import TABLE_SUFFIXES

_ADDRESS = re.compile(r"hf://|https?://(www\.)?(huggingface\.co|hf\.co)/")


def is_hub_address(source: object) -> bool:
    return isinstance(source, str) and bool(_ADDRESS.match(source))


def _reason(error: BaseException) -> str:
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"the hub answered {status}"
    return printable(str(error).strip().partition("\n")[0]) or type(error).__name__


def _matches(path: list[str], pattern: list[str]) -> bool:
    """Match a path as glob does: * stays within a name, and ** stands for any folders."""
    if not path or not pattern:
        return not path and pattern in ([], ["**"])
    if pattern[0] == "**":
        return _matches(path, pattern[1:]) or _matches(path[1:], pattern)
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


class HubAddress:
    def __init__(self, address: str) -> None:
        from huggingface_hub import parse_hf_uri

        self.name = printable(address)
        form = f"{self.name} is not of the form hf://owner/model[/file]"
        try:
            parsed = parse_hf_uri(address.rstrip("/"))
        except ValueError as error:
            raise InputError(f"{form}: {printable(str(error))}") from error
        if {".", ".."} & set(parsed.path_in_repo.split("/")):
            raise InputError(form)
        if parsed.is_bucket:
            raise InputError(
                f"{self.name} is in a bucket. Download it: hf buckets cp {self.name} ."
            )
        self._kind = None if parsed.type == "model" else parsed.type
        self._repository = parsed.id
        self._revision = parsed.revision
        self.file = parsed.path_in_repo
        self.is_pattern = any(mark in self.file for mark in "*?[")
        self._unanswered: dict[str, str] = {}  # files that the hub could not be asked for, and why

    def find(self, name: str) -> Path | None:
        """Fetch a file from the folder that the address names."""
        return self.fetch(posixpath.join(self.file, name))

    def fetch(self, file: str) -> Path | None:
        """Download a file. None if the hub lacks it, or is away and the cache lacks it too."""
        from huggingface_hub import errors, hf_hub_download

        with self._downloading():
            try:
                revision = self._revision
                return Path(
                    hf_hub_download(self._repository, file, repo_type=self._kind, revision=revision)
                )
            except errors.LocalEntryNotFoundError as error:
                self._note_no_answer(file, error.__cause__ or error)
            except errors.EntryNotFoundError:
                pass
        return None

    def snapshot(self, patterns: list[str]) -> Path:
        """Download the files that match, all of one revision, and give the folder of that name."""
        from huggingface_hub import errors, snapshot_download
        from huggingface_hub.utils.tqdm import tqdm

        class Late(tqdm):  # so that files that are here already show no bar
            def __init__(self, *given: Any, **named: Any) -> None:
                super().__init__(*given, **named | {"delay": 1, "leave": False})  # type: ignore[no-untyped-call]

        with self._downloading():
            try:
                return Path(
                    snapshot_download(
                        self._repository,
                        repo_type=self._kind,
                        revision=self._revision,
                        allow_patterns=patterns,
                        tqdm_class=Late,
                    )
                )
            except errors.LocalEntryNotFoundError as error:
                raise MissingFileError(
                    f"cannot get {self.name}, which is not in the cache: "
                    f"{_reason(error.__cause__ or error)}"
                ) from error

    def cached(self) -> Path | None:
        """Find the file that the address names in the client's cache, without asking the hub."""
        kept = self._look_in_cache(self.file)
        return Path(kept) if isinstance(kept, str) else None

    def location(self) -> tuple[str, str]:
        """Ask the hub for a public file's web address, and its digest if it has one."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        with self._hub_errors(f"cannot download {self.name}"):
            url = hf_hub_url(
                self._repository, self.file, repo_type=self._kind, revision=self._revision
            )
            tag = get_hf_file_metadata(url).etag or ""
        return url, f"sha256:{tag}" if re.fullmatch("[0-9a-f]{64}", tag) else ""

    def _look_in_cache(self, file: str) -> object:
        """Give a file's path as text, a mark that the hub has none, or None if it is not known."""
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(
            self._repository, file, revision=self._revision, repo_type=self._kind
        )

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        with self._hub_errors(f"cannot download {self.name}"), warnings.catch_warnings():
            # The client looks before it downloads, but would go on and fill the disk.
            warnings.filterwarnings("error", "Not enough free disk space")
            yield

    @contextmanager
    def _hub_errors(self, failure: str) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except FastsimError:
            raise
        except errors.GatedRepoError as error:
            raise FileError(
                f"{self.name} is gated: accept its terms on the hub, then set HF_TOKEN"
            ) from error
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise MissingFileError(
                f"{self.name} is not on the hub. If it is private, set HF_TOKEN"
            ) from error
        except errors.HFValidationError as error:
            raise InputError(f"{self.name} is not a valid name on the hub: {error}") from error
        except Exception as error:  # the client's HTTP library differs between its releases
            raise FileError(f"{failure}: {_reason(error)}") from error

    def _note_no_answer(self, file: str, error: BaseException) -> None:
        """Note that the hub gave no answer about a file, or raise its refusal.

        Neither shows that the model has no such file.
        """
        if self._look_in_cache(file) is not None:  # the cache remembers that the hub has none
            return
        if hasattr(error, "response"):
            raise FileError(
                f"cannot download {printable(file)} of {self.name}: {_reason(error)}"
            ) from error
        self._unanswered[posixpath.basename(file)] = _reason(error)

    def require_answers(self, *names: str) -> None:
        """Refuse if the hub may have one of these files, but could not be asked."""
        for name in names:
            if reason := self._unanswered.get(name):
                raise FileError(
                    f"cannot tell whether {self.name} has {name}, which is not in the cache: "
                    f"{reason}. Convert it when the hub can be reached"
                )

    def missing(self) -> MissingFileError:
        wanted = "that file" if self.file else "model.safetensors"
        names = self._files()
        unasked = self._unanswered.keys() & map(posixpath.basename, names or self._unanswered)
        if unasked:
            return MissingFileError(
                f"cannot get {self.name}: the hub cannot be reached, and the cache does not have "
                f"{wanted}: {self._unanswered[min(unasked)]}"
            )
        if names:
            return MissingFileError(
                f"cannot get {self.name}: the hub does not have {wanted} there. Add the name of a "
                f"file to the repository's address. It holds {listing(names)}"
            )
        return MissingFileError(
            f"cannot get {self.name}: the hub does not have {wanted} there. Check the name; "
            "hf://owner/model/FILE names another file"
        )

    def shards(self) -> list[str]:
        """List the files that the address matches as a pattern or, in a data set, as a folder."""
        if not self.is_pattern and self._kind != "dataset":
            return []
        with self._hub_errors(f"cannot list the files of {self.name}"):
            names = self._listed()
        if self.is_pattern:
            return [name for name in names if _matches(name.split("/"), self.file.split("/"))]
        inside = [name for name in names if not self.file or name.startswith(f"{self.file}/")]
        return [name for name in inside if name.endswith(TABLE_SUFFIXES)]

    def name_of(self, file: str) -> str:
        """Give the address of another file of the repository."""
        kind = f"{self._kind}s/" if self._kind else ""
        revision = f"@{self._revision}" if self._revision else ""
        return printable(f"hf://{kind}{self._repository}{revision}/{file}")

    def _listed(self) -> list[str]:
        from huggingface_hub import list_repo_files

        return list(
            list_repo_files(self._repository, repo_type=self._kind, revision=self._revision)
        )

    def _files(self) -> list[str]:
        """List the repository's files, with those that may be tables first."""
        try:
            names = self._listed()
        except Exception:  # the failure to report is the download's
            return []
        shown = [name for name in names if not posixpath.basename(name).startswith(".")]
        return sorted(shown, key=lambda name: not name.endswith(TABLE_SUFFIXES))
