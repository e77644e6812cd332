"""Records: the small JSON files in which runs leave their results. The manual describes their contents."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from sedlib.checks import as_array
from sedlib.report.configuration import Configuration
from sedlib.storage import atomic, check_format

FORMAT = 1
PUBLISHED = Path(__file__).parents[1] / "records"


class Record:
    """The results of one run. Index it with a dotted path: ``record["scores.test.tags.segment.f1"]``.

    A list of numbers comes back as an array, and a number that was undefined as NaN. `origin` is
    ``"recorded"`` for a published record, ``"cached"`` for an earlier run of yours, and ``"live"``.
    """

    def __init__(self, path: Path, origin: str = "recorded") -> None:
        self.path, self.origin = path, origin
        try:
            self.data = json.loads(path.read_text(encoding="utf-8"))
            version = self.data["format"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged, or is not a record; move it away to train again") from None
        check_format(path, version, FORMAT)

    def __getitem__(self, path: str) -> Any:
        value = self.data
        for key in path.split("."):
            keys = list(value) if isinstance(value, dict) else [str(i) for i in range(len(value))]
            if key not in keys:
                raise KeyError(f"{path}: there is no {key!r}; choose from {', '.join(keys)}")
            value = value[key if isinstance(value, dict) else int(key)]
        return value if path.startswith(("config", "recipe")) else _from_json(value)  # settings may be None


def find_record(
    folder: Path, configuration: Configuration, seed: int, origin: str = "recorded"
) -> Record | None:
    """The newest record of a run in a folder, if there is one. A user's corpus counts as it is now."""
    records = find_records(folder, configuration.settled(), seed, origin)
    return records[0] if records else None


def find_records(folder: Path, settled: Configuration, seed: int, origin: str = "recorded") -> list[Record]:
    """The records in a folder of a configuration that is `settled`, the newest first."""
    records = (Record(path, origin) for path in folder.glob(f"{settled.run_name(seed, '*')}.json"))
    matching = [record for record in records if settled.matches(record["config"])]
    return sorted(matching, key=lambda record: record["provenance.date"], reverse=True)


def write_record(path: Path, config: dict, contents: dict) -> None:
    """Write a record atomically, an entry to a line. Results keep five significant digits."""
    entries = {"format": FORMAT, "config": config, **_to_json(contents)}
    lines = [f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in entries.items()]
    with atomic(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write a run's weights or logits atomically, as safetensors. A full disk is an OSError."""
    plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(plain, {"version": str(FORMAT)}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    """What `write_tensors` wrote."""
    try:
        return load_file(path)
    except SafetensorError:
        raise ValueError(f"{path} is damaged; delete it, and train the run again") from None


def pack_picture(values: Any) -> dict:
    """A matrix as 256 levels between its extremes, in base 64: precise enough to draw, and small."""
    values = as_array(values)
    low, high = float(values.min()), float(values.max())
    levels = np.rint(255 * (values - low) / ((high - low) or 1)).astype(np.uint8)
    return {"shape": values.shape, "range": [low, high], "bytes": base64.b64encode(levels.tobytes()).decode()}


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict) and "bytes" in value:
        levels = np.frombuffer(base64.b64decode(value["bytes"]), dtype=np.uint8).reshape(value["shape"])
        return np.interp(levels, [0, 255], value["range"])
    if isinstance(value, dict):
        return {key: _from_json(item) for key, item in value.items()}
    if isinstance(value, list):
        items = [_from_json(item) for item in value]
        return np.array(items) if items and isinstance(items[0], int | float | np.ndarray) else items
    return math.nan if value is None else value
