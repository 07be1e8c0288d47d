"""One file from a server: resumed where it stopped, and tried again if the failure may pass."""

import os
import re
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
from urllib3.exceptions import MaxRetryError

from fastsim_store.errors import FastsimError, FileError, OfflineError
from fastsim_store.support.paths import has_digest
from fastsim_store.support.resources import progress_bar

_PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds, before each new try
_LONGEST_PAUSE = 60
_TIMEOUT_SECONDS = 30

# Is told a file's size and the bytes yet to come, before any is written, and may refuse.
RoomCheck = Callable[[int, int], None]


def retrieve(url: str, digest: str, path: Path, progress: bool | None) -> None:
    """Download a small file afresh, as `complete` does. It appears only once it is whole."""
    with tempfile.TemporaryDirectory(prefix=".fastsim-", dir=path.parent) as folder:
        partial = Path(folder, f"{path.name}.part")
        complete(url, digest, partial, progress)
        partial.replace(path)


def complete(
    url: str, digest: str, partial: Path, progress: bool | None, check: RoomCheck | None = None
) -> None:
    """Download the rest of a file whose start, if any, is in `partial`.

    Unless the whole has the digest, such as "md5:...", it is emptied, and ValueError is raised.
    """
    for _ in range(2 if size_of(partial) else 1):  # the fault may lie in what was there
        _persist(lambda: _get(url, partial, progress, check), partial)
        if not digest or has_digest(partial, digest):
            return
        os.truncate(partial, 0)
    raise ValueError(digest)


def size_of(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


@contextmanager
def explained(name: str, url: str, folder: Path, digest: str, offline: str) -> Iterator[None]:
    """Say why a download into `folder` failed, and what to do. `digest` names the kind."""
    failed = f"cannot download {name} from {url}"
    try:
        yield
    except FastsimError:
        raise
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "with an error")
        raise FileError(f"{failed}: the server answered {status}") from error
    except requests.exceptions.ProxyError as error:
        raise OfflineError(
            f"{failed}: the proxy refused, or cannot be reached. Check HTTPS_PROXY and NO_PROXY"
        ) from error
    except requests.RequestException as error:
        if fault := _certificate_fault(error):
            raise FileError(
                f"{failed}: the server's certificate is not trusted ({fault}). If your network "
                "signs traffic with its own, name that certificate's file with REQUESTS_CA_BUNDLE"
            ) from error
        if not _is_unreachable(error):
            raise OfflineError(
                f"{failed}: the connection kept dropping. Try again later"
            ) from error
        raise OfflineError(f"{failed}: no connection. To work offline, {offline}") from error
    except ValueError as error:
        raise FileError(f"{failed}: its {digest} differs from the published file's") from error
    except OSError as error:
        if error.errno is None:  # requests' own, for a REQUESTS_CA_BUNDLE that names no file
            raise FileError(f"{failed}: {error}") from error
        raise FileError(f"cannot keep {name} in {folder}: {error.strerror}") from error


def _persist(get: Callable[[], None], partial: Path) -> None:
    """Try until the pauses have run out with nothing gained, as a long download may drop often."""
    while True:
        reached = size_of(partial)
        for pause in (*_PAUSES, None):
            try:
                return get()
            except requests.RequestException as error:
                if not _may_pass(error) or (pause is None and size_of(partial) <= reached):
                    raise
                asked = getattr(error.response, "headers", {}).get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause or 0)


def _is_unreachable(error: requests.RequestException) -> bool:
    """Whether no connection was made, as on a machine that is offline."""
    return bool(error.args) and isinstance(error.args[0], MaxRetryError)


def _certificate_fault(error: BaseException | None) -> str | None:
    """What is wrong with the server's certificate, if that caused the error."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error.verify_message if error else None


def _may_pass(error: requests.RequestException) -> bool:
    if error.response is not None:
        return error.response.status_code == 429 or error.response.status_code >= 500
    return not _is_unreachable(error)


def _get(url: str, partial: Path, progress: bool | None, check: RoomCheck | None) -> None:
    have = size_of(partial)
    rest = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"} if have else {}
    with requests.get(url, headers=rest, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
        span = reply.headers.get("Content-Range", "")
        if have and span == f"bytes */{have}":  # there is no more
            return
        recoded = "Content-Encoding" in reply.headers
        follows = re.match(f"bytes {have}-", span) and not recoded
        if have and reply.status_code in (206, 416) and not follows:
            os.truncate(partial, 0)
            return _get(url, partial, progress, check)
        reply.raise_for_status()
        start = have if follows else 0  # a server may send the whole, whatever was asked for
        length = "" if recoded else reply.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        if check and total:
            check(total, total - have)
        with (
            partial.open("ab" if follows else "wb") as file,
            progress_bar(progress, partial.stem, total, "bytes") as advance,
        ):
            advance(start)
            # urllib3's own check of the length would drop the last bytes that did arrive.
            reply.raw.enforce_content_length = total is None
            for piece in reply.iter_content(2**16):
                advance(file.write(piece))
    if size_of(partial) < (total or 0):
        raise requests.ConnectionError("the answer broke off")
