"""The `patches` method beside anomalib's PaDiM and PatchCore, as `scripts/bench_blockage.py` measures them."""

import json
import sys

from benchmarks.common import HERE, Bench, Lines, beside


def measure(bench: Bench) -> Lines:
    results, script = bench.scratch / "results.json", HERE.parent / "bench_blockage.py"
    options = ["--peer-python", bench.peer_python, "--json", results, *(["--most", 24] if bench.tiny else [])]
    bench.run(sys.executable, script, bench.data / "ore_belt", *options)
    ours, *peers = json.loads(results.read_text("utf-8"))
    for peer in peers:
        scores, frame_s = (ours["auroc"], peer["auroc"]), (ours["frame_ms"] / 1000, peer["frame_ms"] / 1000)
        yield beside("blockage `fast`: fitting", peer["name"], (ours["fit_s"], peer["fit_s"]), "AUROC", scores)
        yield beside("blockage `fast`: a frame", f"{peer['name']}, {peer['way']}", frame_s, "AUROC", scores)
