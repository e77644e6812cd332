"""Figures quoted from Wang (2018), to set beside ours."""

import numpy as np

from sedlib.metrics import Counts

# Table 3.6, on the DCASE 2017 test set: TP, FN and FP over all classes, and for segments the substitutions.
_TABLE_3_6 = {
    "max": ((284, 322, 364), (1206, 3154, 1253, 712)),
    "average": ((297, 309, 285), (2114, 2246, 3758, 1385)),
    "linear": ((317, 289, 359), (1832, 2528, 2187, 1040)),
    "exponential": ((298, 308, 324), (2121, 2239, 3437, 1292)),
    "attention": ((301, 305, 317), (1926, 2434, 3309, 1275)),
}


def table_3_6(task: str) -> dict[str, Counts]:
    """The thesis's error counts for each pooling function, at ``"tagging"`` or ``"segment"`` level."""
    rows = {name: row[("tagging", "segment").index(task)] for name, row in _TABLE_3_6.items()}
    return {
        name: Counts(np.array([tp]), np.array([fp]), np.array([fn]), *rest)
        for name, (tp, fn, fp, *rest) in rows.items()
    }
