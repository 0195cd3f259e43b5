"""Runs a beltguard command, and saves where its CPU time went and its peak memory.

python -m benchmarks.watched RESULT.json VERB ...
"""

import json
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

from beltguard.cli import main

_SIGNS = {
    "imports": ("<frozen importlib",),
    "export": ("nets/export.py",),
    "tracing": ("framework/func_graph.py",),
    "figures": ("matplotlib", "jinja2"),
}


def watch(spent: Counter[str], thread: int) -> None:
    """Every 20 ms, charge the process's CPU time to whatever the main thread is in the middle of."""
    while True:
        time.sleep(0.02)
        files = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._current_frames()[thread])}
        kind = next((kind for kind, signs in _SIGNS.items() if any(s in file for s in signs for file in files)), "work")
        spent[kind] += time.process_time() - spent.total()


if __name__ == "__main__":
    seconds: Counter[str] = Counter()
    threading.Thread(target=watch, args=(seconds, threading.get_ident()), daemon=True).start()
    if status := main(sys.argv[2:], standalone_mode=False):
        sys.exit(status)
    memory = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    peak_mb = int(memory.partition("VmHWM:")[2].split()[0]) / 1024
    Path(sys.argv[1]).write_text(json.dumps({"seconds": dict(seconds), "peak_mb": peak_mb}))
