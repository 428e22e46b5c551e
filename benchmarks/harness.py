"""What the benchmarks share: running a process on default settings, and printing a table."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
COMMAND = (sys.executable, "-m", "chatcompact")
# The user's settings could name a paid model, and compiling at every start would be timed too.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("CHATCOMPACT_", "PYTHONDONTWRITEBYTECODE"))
} | {"CHATCOMPACT_CONFIG": os.devnull}

# On Linux a process's peak memory starts from its parent's, so a small one stands between.
_METER = """
import subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:])
seconds, peak_bytes = time.perf_counter() - started, "nan"
if sys.platform != "win32":
    import resource
    peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("", seconds, peak_bytes)
sys.exit(code)
"""


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float  # Of its largest process. NaN on Windows.
    output: bytes


def run(arguments: Sequence[object], folder: Path) -> Run:
    """Time a whole process, which must succeed."""
    words = list(map(str, arguments))
    done = subprocess.run([sys.executable, "-c", _METER, *words], cwd=folder, env=ENVIRONMENT, capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')}")
    output, seconds, peak_bytes = done.stdout.rsplit(b" ", 2)
    return Run(float(seconds), float(peak_bytes) / 1e6, output)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)
