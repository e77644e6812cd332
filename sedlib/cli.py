"""The ``sedlib`` command."""

import argparse
import sys
from collections.abc import Sequence

from sedlib.data.download import ADDRESSES, fetch


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. A failure is one line on standard error, and an exit status of 1."""
    parser = argparse.ArgumentParser(prog="sedlib", description="Sound event detection with weak labels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("fetch", help="download corpora into SEDLIB_DATA, or the user's cache")
    command.add_argument("corpus", nargs="+", choices=ADDRESSES)
    arguments = parser.parse_args(argv)
    try:
        for corpus in arguments.corpus:
            print(f"{corpus} is in {fetch(corpus)}")
    except OSError as error:
        sys.exit(f"sedlib: {error}")
