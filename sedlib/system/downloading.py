"""Downloading files over one connection, with patience for a server that is busy or limits its rate."""

import hashlib
import logging
from http.client import responses
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from sedlib.storage import atomic

TIMEOUT = 30  # seconds of silence from the server


class DownloadError(OSError):
    """A file did not arrive whole. The message gives its address and the cause."""


class _Retry(Retry):
    """Says why it waits, since that may be for minutes."""

    def sleep(self, response: Any = None) -> None:
        if response is not None:
            asked = self.get_retry_after(response)
            wait = f"in {asked:,.0f} s" if asked else "shortly"
            logging.getLogger(__name__).warning("%s; trying again %s", _answer(response.status), wait)
        super().sleep(response)

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0


# The waits double, to about two minutes in all, unless the server names its own in Retry-After. The jitter
# spreads out a class that started together. With no network at all, it gives up sooner.
RETRY = _Retry(
    total=7,
    connect=2,
    other=0,
    status_forcelist=[429, *range(500, 600)],
    backoff_factor=1,
    backoff_max=60,
    backoff_jitter=1,
    raise_on_status=False,
)


def open_session() -> requests.Session:
    """A session that keeps its connections open, and retries."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=RETRY))
    return session


def download(session: requests.Session, url: str, path: Path, sha256: str = "") -> None:
    """Download a file to `path`, unless it is there with a SHA-256 that starts with `sha256`.

    The file gets its name only once it is whole and checked.
    """
    if path.is_file() and _matches(path.read_bytes(), sha256):
        return
    try:
        content = _get(session, url)
    except requests.HTTPError as error:
        raise DownloadError(f"Could not download {url}. {error}.") from error
    except requests.RequestException as error:
        raise DownloadError(
            f"Could not download {url} ({type(error).__name__}). Check the network."
        ) from error
    if not _matches(content, sha256):
        raise DownloadError(f"{url} does not match its checksum and was not kept.")
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _get(session: requests.Session, url: str) -> bytes:
    """The session retries until an answer begins, and this retries an answer that breaks off."""
    retry = RETRY
    while True:
        with session.get(url, stream=True, timeout=TIMEOUT) as response:
            if not response.ok:
                raise requests.HTTPError(_answer(response.status_code))
            try:
                return response.content
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not retry.total:
                    raise
        retry = retry.increment("GET", url)
        retry.sleep()


def _answer(status: int) -> str:
    return f"The server answered {status} {responses.get(status, '')}".strip()


def _matches(content: bytes, sha256: str) -> bool:
    return hashlib.sha256(content).hexdigest().startswith(sha256)
