"""One file from a server, tried again if the failure may pass."""

import logging
import os
import ssl
import time
from pathlib import Path

import pooch
import requests
from urllib3.exceptions import MaxRetryError

from fastsim_store.support.resources import progress_bar

_PAUSES = (0.5, 1.0, 2.0, 4.0)  # seconds, before each new try
_LONGEST_PAUSE = 60
_TIMEOUT_SECONDS = 30


def retrieve(url: str, digest: str, path: Path, progress: bool | None) -> None:
    """Download a file, which appears only if its SHA-256 is `digest`. Else raise ValueError."""

    def download(url: str, temporary: str, _: object) -> None:
        for pause in (*_PAUSES, None):
            try:
                return _get(url, temporary, path.name, progress)
            except requests.RequestException as error:
                if pause is None or not _may_pass(error):
                    raise
                asked = getattr(error.response, "headers", {}).get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)

    pooch.get_logger().setLevel(logging.WARNING)
    pooch.retrieve(url, f"sha256:{digest}", path.name, path.parent, downloader=download)


def is_unreachable(error: requests.RequestException) -> bool:
    """Whether no connection was made, as on a machine that is offline."""
    return bool(error.args) and isinstance(error.args[0], MaxRetryError)


def certificate_fault(error: BaseException | None) -> str | None:
    """What is wrong with the server's certificate, if that caused the error."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error.verify_message if error else None


def _may_pass(error: requests.RequestException) -> bool:
    if error.response is not None:
        return error.response.status_code == 429 or error.response.status_code >= 500
    return not is_unreachable(error)


def _get(url: str, temporary: str, name: str, progress: bool | None) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
        reply.raise_for_status()
        length = "" if "Content-Encoding" in reply.headers else reply.headers.get("Content-Length")
        total = int(length) if length and length.isdecimal() else None
        os.unlink(temporary)  # pooch made it for the owner alone; a new file follows the umask
        with open(temporary, "xb") as file, progress_bar(progress, name, total, "bytes") as advance:
            for piece in reply.iter_content(2**16):
                advance(file.write(piece))
