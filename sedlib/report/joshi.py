"""Figures quoted from Joshi et al. (2018), to set beside ours. They are on DCASE 2017, in percent."""

# Tables 1-6: F1, precision and recall on the development set, and then on the evaluation set.
_TABLES = {
    "benchmark": (57.0, 53.1, 61.4, 57.0, 53.4, 61.1),
    "max freq": (57.5, 54.0, 61.4, 54.6, 50.6, 59.2),
    "mean time, max freq": (58.2, 54.5, 62.5, 55.7, 51.6, 60.5),
    "mean freq": (52.7, 48.7, 57.4, 51.9, 47.3, 57.4),
    "mean": (59.1, 55.6, 63.0, 56.1, 51.7, 61.5),
    "max": (59.9, 57.4, 62.5, 57.5, 54.1, 61.3),
    "max of means": (60.1, 59.0, 61.4, 59.0, 56.7, 61.6),
    "ReLU convolutions": (61.0, 57.3, 65.2, 57.6, 53.5, 62.3),
    "ReLU CNRNN, no t-operator": (60.1, 56.5, 64.2, 58.2, 53.8, 63.4),
    "ReLU CNRNN, (2,2) pool": (58.9, 58.3, 59.4, 57.4, 56.1, 58.9),
    "ReLU CNRNN": (60.1, 57.6, 62.9, 59.1, 56.2, 62.4),
}
SCORES = {name: {"development": row[:3], "evaluation": row[3:]} for name, row in _TABLES.items()}

# Tables 7 and 8: of 17 classes, those on which a system beats the benchmark less those on which it loses.
NET_WINS = {
    "mean": {"development": 7, "evaluation": 1},
    "max": {"development": 4, "evaluation": 4},
    "max of means": {"development": 6, "evaluation": 4},
    "ReLU convolutions": {"development": 8, "evaluation": 3},
    "ReLU CNRNN, no t-operator": {"development": 6, "evaluation": 3},
    "ReLU CNRNN, (2,2) pool": {"development": 2, "evaluation": 1},
    "ReLU CNRNN": {"development": 9, "evaluation": 7},
}
