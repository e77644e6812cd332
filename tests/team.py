"""What each process does under torchrun in `test_distributed`."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import torch
from stripes import stripes

from sedlib.distributed import Team
from sedlib.recipe import Recipe
from sedlib.report.experiment import Experiment
from sedlib.report.results import get_results
from sedlib.training.loop import train

# The clips differ in length, and 5 do not split evenly. SGD, unlike Adam, shows a gradient of the wrong size.
BASE = Recipe(steps=4, batch_size=5, validations=2, optimizer="sgd", max_gradient=0, keep="last")
RECIPES = {
    "mil": replace(BASE, network="talnet", width=1 / 16, pooling="attention"),
    "bags": replace(BASE, bag=4),
    "strong": replace(BASE, loss="strong"),
    "ctl": replace(BASE, loss="ctl"),
    "ctc": replace(BASE, loss="ctc"),
    "gated": replace(BASE, network="gated", width=1 / 16, t_operator="mean"),
}
LONG = replace(BASE, steps=12, validations=4, optimizer="muon", schedule="plateau_map")

if __name__ == "__main__":
    team, folder = Team.join(torch.device("cpu")), Path(sys.argv[1])
    mine = folder / str(team.rank)  # as on machines with no common disk
    os.environ["SEDLIB_CACHE"] = str(mine)

    def die(row):
        if row["step"] == 6 and team.leads and "kill" in sys.argv:
            os.kill(os.getpid(), signal.SIGKILL)

    runs = {
        "resumed": train(stripes(), LONG, device="cpu", team=team, checkpoint=mine / "run.pt", report=die)
    }
    for name, recipe in (RECIPES | {"whole": LONG}).items():
        runs[name] = train(stripes(), recipe, device="cpu", team=team)
    results = {name: (dict(model.state_dict()), progress.history) for name, (model, progress) in runs.items()}
    found = get_results({"a": Experiment(steps=1, batch_size=2, held_out=4)}, seeds=[1], device="cpu")
    torch.save(results | {"record": found["a"][0].data}, folder / f"{team.rank}.pt")
