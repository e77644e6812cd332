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
TABLE_4_3 |= {"ctl 2 + 3.3 mil": 59.99, "ctl 3 + 3.3 mil": 59.76}  # from the first column of Table 4.4
TABLE_4_4 = {"strong": 21.75, "linear": 20.44, "ctl": 20.66, "ctl 2": 21.30, "ctl 3": 20.12}
TABLE_4_4 |= {"ctl + 3.3 mil": 20.02, "ctl 2 + 3.3 mil": 21.00, "ctl 3 + 3.3 mil": 20.90}
# With transferred features: tagging F1, error rate and segment F1 on DCASE 2017; then mAP and the same three
# for the networks that were trained on AudioSet.
TABLE_5_1 = {
    "log-mel": (49.5, 84.3, 43.7), "VGGish": (56.4, 73.5, 50.4),
    "SN-R-5": (50.2, 80.5, 44.6), "SN-R-6": (50.2, 80.9, 43.0), "SN-R-7": (44.4, 88.5, 38.2),
    "SN-R-8": (39.1, 98.0, 33.9), "SN-CR-5": (51.3, 81.4, 45.2), "SN-CR-6": (53.8, 81.4, 45.3),
    "SN-CR-7": (51.2, 78.1, 45.7), "SN-CR-8": (45.2, 91.9, 37.6),
}  # fmt: skip
TABLE_5_2 = {
    "log-mel": (35.9, 52.3, 78.9, 45.4), "VGGish": (34.0, 54.0, 81.1, 48.6),
    "SN-R-5": (28.9, 47.1, 92.2, 39.3), "SN-CR-5": (30.0, 50.5, 90.1, 42.7),
    "SN-CR-6": (28.9, 47.6, 93.5, 41.7), "SN-CR-7": (27.6, 47.6, 93.4, 39.4),
}  # fmt: skip
# KL divergence in nats (section 5.1.2). SN-C is said to be on a par with the original's 5.13.
DIVERGENCE: dict[str, float | str] = {"SN-C": "about 5.13", "SN-CR": 4.523, "SN-R": 4.467}

# The middle column of Table 3.3, with the decay of linear softmax: 25 epochs of 500 batches.
DCASE = dict(
    network="fig_3_4b", n_fft=4096, output_bias=0.0, balance=True, augment=False,
    optimizer="adam", learning_rate=3e-4, weight_decay=0.0, max_gradient=0.0,
    steps=12500, batch_size=100, validations=25, schedule="plateau", decay=0.5, keep="last",
)  # fmt: skip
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
