"""The processor time of chapter 5's seven systems with and without their shared clips: part of `make bench`.

Each has one seed, the built-in sounds, and a thirtieth of the book's steps and held-out clips. All run in
this process, on one thread. It fails if sharing changes a record, or saves less than it promises.
"""

import io
import os
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from time import process_time

from sedlib.report.experiment import book_recipe
from sedlib.report.results import get_results

PROMISED = 0.9
RECIPE = book_recipe("synthetic", steps=40, held_out=20)
POOLINGS = "max", "average", "linear", "exponential", "attention"
SYSTEMS = {name: replace(RECIPE, pooling=name) for name in POOLINGS}
SYSTEMS["strong"] = replace(RECIPE, loss="strong", pooling="max")
SYSTEMS["unbalanced"] = replace(RECIPE, balance=False)


def trained(systems):
    """Each system's record, without its date and its times."""
    with redirect_stdout(io.StringIO()):
        results = get_results(systems, seeds=[0], device="cpu", retrain=True)
    return {name: records[0].data | {"provenance": None} for name, records in results.items()}


def main():
    trained({"warm-up": replace(RECIPE, steps=2, validations=1)})  # makes the sources and the held-out clips

    started, alone = process_time(), {}
    for name, system in SYSTEMS.items():
        alone |= trained({name: system})
    alone_seconds = process_time() - started

    started = process_time()
    together = trained(SYSTEMS)
    together_seconds = process_time() - started

    ratio, same = together_seconds / alone_seconds, together == alone
    print(f"Seven systems, each mixing its own clips: {alone_seconds:.1f} s; ", end="")
    print(f"sharing them: {together_seconds:.1f} s, which is {ratio:.2f} of that (promised: {PROMISED})")
    print("The records are the same." if same else "The records differ.")
    return ratio > PROMISED or not same


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SEDLIB_CACHE=folder, LOKY_MAX_CPU_COUNT="1")
        sys.exit(main())
