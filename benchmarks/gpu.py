"""The GPU tests, the sampler's benchmarks and its profile, without Snakemake or mne.

PYTHONPATH=src python -m benchmarks.gpu [DEVICE]. Each part has its share of eight minutes.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BENCHMARKS = ["sampling:loops", "sampling:shared", "sampling:added"]
TEST_SECONDS = 170
BENCHMARK_SECONDS = 240
PROFILE_SECONDS = 60


def gpu_test_files() -> list[Path]:
    """Only these are collected, as others import what a bare node lacks."""
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    return [file for file in files if "pytest.mark.gpu" in file.read_text("utf-8")]


def passes(seconds: int, *words: object) -> bool:
    try:
        command = [sys.executable, "-m", *map(str, words)]
        return subprocess.run(command, cwd=ROOT, timeout=seconds).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"{words[0]} was stopped after {seconds} s.", flush=True)
        return False


def main(device: str = "cuda") -> int:
    outcomes = [
        passes(TEST_SECONDS, "pytest", "-q", "-m", "gpu", *gpu_test_files()),
        passes(BENCHMARK_SECONDS, "benchmarks", *BENCHMARKS, "--device", device),
        passes(PROFILE_SECONDS, "benchmarks.profile_sampling", device),
    ]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
