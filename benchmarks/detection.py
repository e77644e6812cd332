"""The time and memory of `sedlib detect` on long MP3 files. Run it on an idle machine: `make bench`.

The model is the default network at its dearest usual setting, 32 kHz and 100 frames a second, trained briefly
on generated calls. Each figure is of a whole process, start-up included.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

PREPARE = """
import sys, numpy as np, soxr
sys.path.insert(0, sys.argv[1])
from pathlib import Path
from calls import CALLS, RATE, recording, write_calls
from media import encode
from sedlib.fitting import fit

write_calls(Path("audio"), 100)
fit("audio", "times.tsv", "model", sample_rate=32000, frame_rate=100, steps=100, say=lambda line: None)
minute = soxr.resample(recording(np.random.default_rng(0), [*CALLS] * 20, 60)[0], RATE, 44100)
data = encode(Path("minute.mp3"), minute, 44100, channels=2).read_bytes()
frames = data[data.index(b"\\xff\\xfb", data.index(b"Info")) :]  # without the header, which gives a length
for hours in (1, 10):
    with open(f"{hours}.mp3", "wb") as file:
        file.writelines([frames] * 60 * hours)
"""
# PyAV alone: its own resampler, in large blocks, with nothing kept.
DECODE = """
import av
with av.open("1.mp3") as container:
    resampler = av.AudioResampler("flt", "mono", 32000, frame_size=65536)
    for frame in container.decode(audio=0):
        for block in resampler.resample(frame):
            block.to_ndarray()
"""


def measure(*arguments):
    """The seconds that a Python process takes, and its peak memory in MB."""
    started = perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("a process failed")
    return perf_counter() - started, usage.ru_maxrss / 1024


def detect(hours):
    return measure("-m", "sedlib", "detect", "model", f"{hours}.mp3", "--out", "events.tsv", "--overwrite")


def main():
    tests = Path(__file__).resolve().parents[1] / "tests"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure("-c", PREPARE, str(tests))
        rounds = [(*detect(1), measure("-c", DECODE)[0]) for _ in range(3)]
        ours, one, peer = map(median, zip(*rounds, strict=True))
        ten = detect(10)[1]
    print(f"detect, an hour of MP3: {ours:.1f} s; decoding and resampling alone: {peer:.1f} s; ", end="")
    print(f"{ours / peer:.2f} times as long (promised: 2.5)")
    print(
        f"detect, ten hours: {ten:.0f} MB; one hour: {one:.0f} MB; "
        f"{ten / one:.2f} times as much (promised: 1.2)"
    )
    sys.exit(ours > 2.5 * peer or ten > 1.2 * one)


if __name__ == "__main__":
    main()
