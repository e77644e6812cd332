"""Figures and settings quoted from Wang (2018), to set beside ours. Scores are in percent."""

import numpy as np

from sedlib.metrics import Counts

TABLE_3_1 = {"ctc_labels": 14.9, "max": 40.7, "noisy_or": 91.5}  # test PER on TEDLIUM
# Tagging F1, error rate and segment F1 on the DCASE 2017 test set.
TABLE_3_4 = {"slat": (49.2, 82.4, 41.4), "max": (50.1, 79.7, 39.4), "noisy_or": (49.6, 97.9, 4.8)}
# TALNet: mAP, mAUC and d′ on AudioSet, and then tagging F1, error rate and segment F1 on DCASE 2017.
TABLE_3_7 = {
    "max": (35.1, 96.1, 2.497, 52.6, 81.5, 42.2),
    "average": (36.1, 96.6, 2.574, 53.8, 101.8, 46.8),
    "linear": (35.9, 96.6, 2.575, 52.3, 78.9, 45.4),
    "exponential": (36.2, 96.5, 2.554, 52.3, 89.2, 46.2),
    "attention": (35.4, 96.3, 2.531, 51.4, 92.0, 45.5),
}
DCASE_ONLY = (49.5, 84.3, 43.7)  # the last three, for linear softmax trained on DCASE 2017 alone
# Macro frame F1 on AudioSet, with CTC's from section 4.2; and on the Noiseme corpus, with retuned thresholds.
TABLE_4_3 = {"strong": 67.38, "linear": 55.83, "ctc": 31.91, "ctl": 59.92, "ctl 2": 57.49, "ctl 3": 53.63}
TABLE_4_4 = {"strong": 21.75, "linear": 20.44, "ctl": 20.66, "ctl 2": 21.30, "ctl 3": 20.12}
TABLE_4_4 |= {"ctl + 3.3 mil": 20.02, "ctl 2 + 3.3 mil": 21.00, "ctl 3 + 3.3 mil": 20.90}

# The last column of Table 3.3, as fields of an `Experiment`: 20 checkpoints of 1,000 batches.
TALNET = dict(
    network="talnet", n_fft=4096, output_bias=0.0, balance=True, augment=False,
    optimizer="adam", learning_rate=1e-3, weight_decay=0.0, max_gradient=0.0,
    steps=20000, batch_size=250, validations=20, schedule="plateau_map", decay=0.8, keep="best",
)  # fmt: skip
# The settings of section 4.1.2, likewise: 100 checkpoints of 200 batches.
CHAPTER_4 = dict(
    network="paper", n_fft=4096, output_bias=0.0, balance=True, augment=False,
    optimizer="adam", learning_rate=1e-3, weight_decay=0.0, max_gradient=0.0, schedule="constant",
    steps=20000, batch_size=500, validations=100,
)  # fmt: skip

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
