"""Both presets beside timm's ResNet18, from files to labels, and on the same folds."""

import pandas as pd

import beltguard
from benchmarks.common import Bench, Lines, beside, median_seconds, timed


def measure(bench: Bench) -> Lines:
    folder = bench.data / "panel_dirt"
    config = {"job": "roller", "data": {"path": folder, "groups": str(folder / "index.csv")}}
    runs = {
        preset: timed(lambda: beltguard.train(config, bench.scratch / preset, {"method.preset": preset}))  # noqa: B023
        for preset in (("fast",) if bench.tiny else ("fast", "accurate"))
    }
    judged = pd.read_csv(bench.scratch / "fast/predictions.csv")[:: 10 if bench.tiny else 1]
    files, longest = judged["source"].tolist(), max(seconds for _, seconds in runs.values())
    seconds = 0.5 if bench.tiny else longest
    peer = bench.peer(
        "resnet",
        files=files,
        truth=judged["truth"].tolist(),
        folds=judged["fold"].tolist(),
        seconds=seconds,
        rounds=bench.rounds,
    )
    ways = peer["seconds"].items()
    for preset, (run, training_s) in runs.items():
        accuracies = run.metrics["scores"]["accuracy"]["value"], peer["accuracy"]
        some = files[:: 3 if preset == "fast" else 12]
        ours = median_seconds(lambda: run.model.predict(some), bench.rounds) / len(some)  # noqa: B023
        yield beside(
            f"roller `{preset}`: training", "ResNet18, each fold", (training_s, seconds), "accuracy", accuracies
        )
        for way, theirs in ways if preset == "fast" else [min(ways, key=lambda way: way[1])]:
            yield beside(f"roller `{preset}`: a picture", f"ResNet18, {way}", (ours, theirs), "accuracy", accuracies)
