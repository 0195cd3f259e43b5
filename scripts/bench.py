"""Time beltguard beside its peers, and on its own, and print the tables of docs/performance.md.

    python scripts/bench.py DATA [PART ...]

DATA holds the public sets that the page names. The peers are installed with uv into an environment of their own, which
takes 6 GB. Run it on an idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.common import HERE, Bench

from beltguard.core.files import cache_folder

BESIDE_PEERS = ("tear", "blockage", "roller", "rfid", "repairs", "laser")
ALONE = ("startup", "frames", "verbs", "memory", "scaling")


def peer_python(folder: Path) -> Path:
    """The interpreter of the peers' environment, which is made if it is not there."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        subprocess.run(["uv", "venv", "--no-project", "--python", sys.executable, folder], check=True)
    requirements = HERE / "peers/requirements.txt"
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, "-r", requirements], check=True)
    return python


def markdown(rows: list[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *([row.get(c, "") for c in columns] for row in rows))]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(BESIDE_PEERS + ALONE)}; default: all")
    parser.add_argument("--peers", type=Path, default=cache_folder() / "peers", help="the peers' environment")
    parser.add_argument("--work", type=Path, help="a folder that keeps the simulated data and its models between runs")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="where a part times several jobs, only these"
    )
    parser.add_argument("--minutes", type=float, default=2.5, help="how long each tear detector trains")
    parser.add_argument("--tiny", action="store_true", help="check that it all runs; the figures mean nothing")
    given = parser.parse_intermixed_args()
    parts = given.parts or BESIDE_PEERS + ALONE
    if strays := set(parts) - set(BESIDE_PEERS + ALONE):
        parser.error(f"there is no part called {', '.join(strays)}")
    needs_peers = set(parts) & {"tear", "blockage", "roller", "rfid"}
    python = peer_python(given.peers.absolute()) if needs_peers else None

    tables: dict[str, list[dict[str, str]]] = {}
    failed = []
    shared = tempfile.TemporaryDirectory()  # removed at exit
    work = (given.work or Path(shared.name)).resolve()
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(given.data.resolve(), Path(scratch), work, python, given.only, given.minutes, given.tiny)
            try:
                for title, row in import_module(f"benchmarks.{part}").measure(bench):
                    print(f"{title}: {' | '.join(row.values())}", file=sys.stderr, flush=True)
                    tables.setdefault(title, []).append(row)
            except Exception:  # one part's failure should not cost the others' figures
                traceback.print_exc()
                failed.append(part)
    for title, rows in tables.items():
        print(f"## {title}\n\n{markdown(rows)}\n")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
