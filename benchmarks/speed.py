"""Speed, as a ratio to a peer in the same run. Run it on an idle machine: `make bench`."""

import sys
from statistics import median
from time import perf_counter, sleep

import librosa
import numpy as np
import torch
from sklearn.metrics import average_precision_score

import sedlib
from sedlib.ctl import log_likelihood

rng = np.random.default_rng(0)


def features():
    clips = rng.normal(0, 0.1, (16, 160_000)).astype(np.float32)
    filters = librosa.filters.mel(sr=16000, n_fft=4096, n_mels=64)  # built once, to give the peer its best

    def peer():
        for clip in clips:
            spectrum = librosa.stft(clip, n_fft=4096, win_length=1024, hop_length=400)
            librosa.power_to_db(filters @ np.abs(spectrum) ** 2, top_db=None)

    return lambda: sedlib.log_mel(clips, 16000), peer


def thresholds():
    truth = rng.random((20_371, 527)) < np.geomspace(0.002, 0.02, 527)
    truth[:, :2] = rng.random((20_371, 2)) < 0.27  # as in AudioSet, two classes are everywhere
    scores = torch.from_numpy(rng.normal(2.5 * truth - 4)).float().sigmoid().numpy()
    return lambda: sedlib.tune_thresholds(scores, truth), lambda: average_precision_score(truth, scores)


def ctl_batch(clips):
    probs = torch.from_numpy(rng.random((clips, 100, 35), dtype=np.float32)).requires_grad_()
    return probs, [rng.integers(70, size=rng.integers(2, 25)).tolist() for _ in range(clips)]


def ctl_against_ctc():
    probs, sequences = ctl_batch(500)
    log_probs = torch.randn(100, 500, 71).log_softmax(dim=2).requires_grad_()
    targets = torch.tensor([token + 1 for sequence in sequences for token in sequence])
    sizes = torch.full((500,), 100), torch.tensor([len(sequence) for sequence in sequences])
    return (
        lambda: torch.autograd.grad(sedlib.ctl_loss(probs, sequences), probs),
        lambda: torch.autograd.grad(torch.nn.functional.ctc_loss(log_probs, targets, *sizes), log_probs),
    )


def ctl_against_readable():
    probs, sequences = ctl_batch(50)
    return (
        lambda: torch.autograd.grad(sedlib.ctl_loss(probs, sequences), probs),
        lambda: torch.autograd.grad(sum(map(log_likelihood, probs, sequences)), probs),
    )


# What is timed, its peer, and the least ratio that we promise.
CASES = [
    ("log_mel, 16 clips of 10 s", "librosa", features, 2),
    ("tune_thresholds, 20,371 × 527", "scikit-learn's mAP", thresholds, 1),
    ("ctl_loss and gradient, 500 × 100 × 35", "torch's ctc_loss, 71 tokens", ctl_against_ctc, 4),
    ("ctl_loss and gradient, 50 × 100 × 35", "the readable version", ctl_against_readable, 1),
]


def seconds(function):
    sleep(0.3)  # the other library's idle threads spin for a while, and would slow this one
    function()
    started = perf_counter()
    function()
    return perf_counter() - started


def main():
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads; medians of 9 alternating rounds")
    missed = False
    for name, peer_name, make, least in CASES:
        pair = make()
        rounds = [[seconds(function) for function in pair] for _ in range(9)]
        ours, peer = map(median, zip(*rounds, strict=True))
        missed |= peer / ours < least
        print(f"{name}: {1000 * ours:.1f} ms; {peer_name}: {1000 * peer:.0f} ms; ", end="")
        print(f"{peer / ours:.1f} times as fast (promised: {least})")
    sys.exit(missed)


if __name__ == "__main__":
    main()
