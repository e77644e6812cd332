"""Downloading the public corpora.

``registry/NAME.txt`` lists each file's SHA-256 and path, in the format of ``sha256sum``.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from tqdm import tqdm

from sedlib.checks import one_of
from sedlib.storage import data_folder

_GITHUB = "https://raw.githubusercontent.com"
# For each corpus, the address that stands for each start of a path; the first that fits is used.
ADDRESSES = {
    "esc10": {"": f"{_GITHUB}/karolpiczak/ESC-10/553c8f1743b9dba6b282e1323c3ca8fa76923448/"},
    "arctic": {
        "wav/": f"{_GITHUB}/andabi/deep-voice-conversion/983c275d669e8f6c935b08582063f8aaaecff48e"
        "/datasets/arctic/slt/",
        "": f"{_GITHUB}/shamidreza/HTS-demo_CMU-ARCTIC-SLT-Formant/c60d9207a0aa95354ad1a7c80a93e4f4a2d70680"
        "/data/",
    },
    "finch": {
        "": f"{_GITHUB}/vocalpy/crowsetta/87c5a4a9eb0b49fd3ca9d789a79998d645bcc271"
        "/tests/data_for_tests/birdsongrec/Bird0/"
    },
}


@cache
def registry(corpus: str) -> dict[str, str]:
    """The SHA-256 of each file of a corpus, by its path inside the corpus."""
    one_of("corpus", corpus, ADDRESSES)
    lines = (files("sedlib.data") / "registry" / f"{corpus}.txt").read_text(encoding="utf-8").splitlines()
    return {path: digest for digest, path in (line.split("  ", 1) for line in lines)}


def address(corpus: str, path: str) -> str:
    """The public address of one file."""
    start = next(start for start in ADDRESSES[corpus] if path.startswith(start))
    return ADDRESSES[corpus][start] + quote(path.removeprefix(start))


def on_disk(corpus: str) -> bool:
    """Whether every file of a corpus is in the data folder."""
    return all((data_folder() / corpus / path).is_file() for path in registry(corpus))


def corpus_folder(corpus: str) -> Path:
    """The folder of a corpus that has been fetched whole."""
    folder = data_folder() / corpus
    if not on_disk(corpus):
        raise FileNotFoundError(
            f"{corpus} is missing or incomplete in {folder}. Run `sedlib fetch {corpus}`, "
            "or set SEDLIB_DATA to the folder that holds it."
        )
    return folder


def fetch(corpus: str) -> Path:
    """Download the files of a corpus that are missing or fail their checksum; returns its folder.

    A file gets its name only once it is whole and checked, so an interrupted fetch can simply be run again.
    """
    from sedlib.system.downloading import (
        DownloadError,
        download,
        open_session,
    )  # no other command needs requests

    folder = data_folder() / corpus
    with open_session() as session:
        for path, digest in tqdm(registry(corpus).items(), desc=corpus, unit="file", disable=None):
            try:
                download(session, address(corpus, path), folder / path, digest)
            except DownloadError as error:
                raise OSError(
                    f"{error} Run `sedlib fetch {corpus}` again later: finished files are kept. Or copy "
                    f"{folder} from another machine, or use the built-in corpus, `synthetic`."
                ) from error
    return folder
