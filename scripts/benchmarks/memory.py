"""Peak memory as the input grows."""

import tracemalloc
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from beltguard.rfid.network.levenberg import levenberg_marquardt
from beltguard.rfid.network.model import Network
from beltguard.rfid.network.objective import Objective
from beltguard.vision.images import encode
from beltguard.vision.video import write_video
from benchmarks import samples
from benchmarks.common import Bench, Line, Lines
from benchmarks.rfid import surface

SIZE = (192, 108)


def video(folder: Path, pictures: list[np.ndarray], count: int) -> Path:
    write_video(folder / "video.mp4", islice(cycle(pictures), count), 25, pictures[0].shape[1::-1])
    return folder / "video.mp4"


def stills(folder: Path, pictures: list[np.ndarray], count: int) -> Path:
    folder.mkdir()
    for at, content in enumerate(islice(cycle(map(encode, pictures)), count)):
        (folder / f"{at:06}.jpg").write_bytes(content)
    return folder


def training_mb(bench: Bench, count: int) -> float:
    """The roller job's peak on photos of 12 megapixels, which differ by bytes after their end."""
    folder = bench.scratch / f"photos {count}"
    photos = samples.stills(bench, samples.CASES["roller `fast`"])
    contents = [(file.parent.name, encode(*samples.enlarged([file], (4000, 3000)), quality=60)) for file in photos]
    for at, (label, content) in enumerate(islice(cycle(contents), count)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{at}.jpg").write_bytes(content + b"%d" % at)
    bench.command("init", "roller", folder, "--overwrite")
    return bench.command("train", "roller.yaml", "--set=method.preset=fast", "--set=split.folds=1")["peak_mb"]


def trainer_mb(rows: int) -> float:
    """What three epochs of Levenberg-Marquardt allocate, beyond the data."""
    table, network = surface(rows), Network((4, 10, 1), softmax=False)
    objective = Objective(network, table[:, :4], table[:, 4:], np.ones(rows))
    tracemalloc.start()
    list(islice(levenberg_marquardt(objective, network.initial(np.random.default_rng(0))), 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def measure(bench: Bench) -> Lines:
    counts = (20, 200) if bench.tiny else (1000, 100_000)

    def line(task: str, peaks_mb: list[float], counts: tuple[int, int] = counts) -> Line:
        cells = (
            f"{count:,}: {peak:,.{0 if peak >= 10 else 1}f} MB" for count, peak in zip(counts, peaks_mb, strict=True)
        )
        return "Memory", {"Task": task} | dict(zip(("Few", "Many"), cells, strict=True))

    inputs = dict.fromkeys(samples.SMALL, video) | {"roller `fast`": video, "alignment": stills}
    for name in filter(bench.wants, inputs):
        write, model = inputs[name], samples.model(bench, name)
        pictures = samples.enlarged(samples.stills(bench, samples.CASES[name])[:8], SIZE)
        paths = (write(bench.scratch / f"{name} {count}", pictures, count) for count in counts)
        runs = (bench.command("predict", model, path, "--out", "rows.csv", "--overwrite") for path in paths)
        what = "frames of one video" if write is video else "JPEGs in one folder"
        yield line(f"`predict`, {name}: {what}", [run["peak_mb"] for run in runs])
    if bench.wants("train"):
        photos = (12, 24) if bench.tiny else (100, 1000)
        yield line("`train`, roller `fast`: photos of 12 MP", [training_mb(bench, count) for count in photos], photos)
    if bench.wants("rfid"):
        yield line("rfid's trainer, beyond its data: rows", [trainer_mb(count) for count in counts])
