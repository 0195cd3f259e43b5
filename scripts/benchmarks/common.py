"""What the parts share. It is imported in the peers' environment too, so it needs only the standard library."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

Line = tuple[str, dict[str, str]]
Lines = Iterator[Line]


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    """Empty at the start of each part."""
    work: Path
    peer_python: Path | None
    only: Sequence[str]
    minutes: float
    tiny: bool

    @property
    def rounds(self) -> int:
        return 1 if self.tiny else 3

    def wants(self, name: str) -> bool:
        return not self.only or name.split()[0] in self.only

    def run(self, *command: object) -> None:
        """Run a command in the scratch folder, with this package importable. Its output shows only if it fails."""
        paths = {"PYTHONPATH": os.pathsep.join(map(str, (HERE.parent, HERE.parents[1] / "src")))}
        done = subprocess.run(list(map(str, command)), cwd=self.scratch, env=os.environ | paths, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr.decode(errors='replace')[-3000:]}")

    def command(self, *arguments: object) -> dict[str, Any]:
        """Run a beltguard command under `watched`, which needs Linux."""
        self.run(sys.executable, "-m", "benchmarks.watched", "watched.json", *arguments)
        return json.loads((self.scratch / "watched.json").read_text("utf-8"))

    def peer(self, module: str, **arguments: Any) -> Any:
        """What `measure(**arguments)` of a module in `peers` returns, run in the peers' environment."""
        exchange = self.scratch / "peer.json"
        exchange.write_text(json.dumps(arguments, default=str), "utf-8")
        self.run(self.peer_python, "-m", "benchmarks.peers", module, exchange)
        return json.loads(exchange.read_text("utf-8"))


def timed(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> tuple[Any, float]:
    """The result, and the seconds that it took."""
    started = clock()
    return work(), clock() - started


def median_seconds(work: Callable[[], Any], rounds: int) -> float:
    """After one round to warm up."""
    work()
    return statistics.median(timed(work)[1] for _ in range(rounds))


def best_seconds(work: Callable[[], Any], rounds: int) -> float:
    return min(timed(work)[1] for _ in range(rounds))


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def beside(task: str, peer: str, seconds: Sequence[float], score: str = "", scores: Sequence[float] = ()) -> Line:
    """A row of the peers' table. `seconds` and `scores` are each ours, then the peer's."""
    ours, theirs = seconds
    ratio = f"{theirs / ours:.{0 if theirs >= 20 * ours else 1 if theirs >= 1.5 * ours else 2}f}"
    row = {"Task": task, "Peer": peer, "Our time": duration(ours), "Its time": duration(theirs), "Ratio": ratio}
    figures = dict(zip(("Ours", "Its"), (f"{value:.{3 if value >= 0.01 else 4}f}" for value in scores), strict=False))
    return "Beside the peers", row | {"Score": score} | figures
