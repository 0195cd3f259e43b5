"""`watch` on four 1080p RTSP streams, against nothing but decoding them and running the model.

    uv run python -m scripts.bench_watch [--minutes 20]

It needs ffmpeg and mediamtx, and starts them on loopback. The streams show a simulated chute.
"""

import argparse
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import psutil

import beltguard
from beltguard.blockage.sample import write_clip
from beltguard.blockage.scene import Scene
from beltguard.monitor.sources.base import Throttle
from beltguard.vision.frames import Frame
from tests.monitor import parts

STREAMS, CAMERA_FPS, ANALYSED_FPS, WARM_UP_S = 4, 25, 5, 20
AS_A_CAMERA = ("-vf", "scale=1920:1080,noise=alls=3:allf=t", "-g", "50", "-b:v", "4M")


def prepare(folder: Path) -> tuple[Path, Path]:
    """The default blockage model, and a clip in which a boulder lodges for a while."""
    scene, rng = Scene(0), np.random.default_rng(0)
    (folder / "normal").mkdir()
    write_clip(folder / "raw.mp4", scene, [("running", 100)], rng, 2)
    parts.h264(folder / "raw.mp4", folder / "normal/shift.mp4", "-vf", AS_A_CAMERA[1], "-crf", "27")
    write_clip(folder / "raw.mp4", scene, [("running", 16), ("pile_up", 8)], rng, CAMERA_FPS)
    clip = parts.h264(folder / "raw.mp4", folder / "chute.mp4", *AS_A_CAMERA)
    return beltguard.train({"job": "blockage", "data": {"path": folder / "normal"}}, folder / "run").model.path, clip


def bare(urls: list[str], model: Path, frames) -> None:
    """The least that any monitor must do."""

    def follow(url: str) -> None:
        stream, throttle = beltguard.load(model).predictor().stream(), Throttle(ANALYSED_FPS)
        capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while capture.grab():
            if throttle.passes(time_s := capture.get(cv2.CAP_PROP_POS_MSEC) / 1000):
                bgr = capture.retrieve()[1]
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
                stream.push([Frame(source="", rgb=rgb, size=rgb.shape[1::-1], time_s=time_s)])
                with frames.get_lock():
                    frames.value += 1

    for url in urls:
        threading.Thread(target=follow, args=[url]).start()
    threading.Event().wait()


def cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def measure_bare(urls: list[str], model: Path, seconds: float) -> tuple[float, float]:
    """Cores used, and frames judged a second."""
    context = multiprocessing.get_context("spawn")
    frames = context.Value("i", 0)
    worker = context.Process(target=bare, args=(urls, model, frames))
    worker.start()
    try:
        time.sleep(WARM_UP_S)
        before, counted = cpu_s(process := psutil.Process(worker.pid)), frames.value
        time.sleep(seconds)
        return (cpu_s(process) - before) / seconds, (frames.value - counted) / seconds
    finally:
        worker.kill()


class Arrivals(list):
    """Notes how long after its frame each event is read."""

    def extend(self, events) -> None:
        for event in events:
            self.append(event | {"delay_s": time.time() - datetime.fromisoformat(event["time"]).timestamp()})


def measure_watch(folder: Path, url: str, model: Path, minutes: float) -> float:
    sources = {f"chute-{n}": {"input": f"{url}{n}", "model": str(model)} for n in range(STREAMS)}
    site = {"sources": sources, "page": {"port": 0}}
    watcher = parts.Watcher(folder, site, {"PASSWORD": parts.PASSWORD}, Arrivals())
    try:
        time.sleep(WARM_UP_S)
        before, began, memory_mb = cpu_s(process := psutil.Process(watcher.process.pid)), time.monotonic(), []
        while time.monotonic() - began < 60 * minutes:
            time.sleep(1)
            memory_mb.append(process.memory_info().rss / 2**20)
        cores = (cpu_s(process) - before) / (time.monotonic() - began)
    finally:
        watcher.end(signal.SIGINT)
    delays_ms = [1000 * event["delay_s"] for event in watcher.events if event["event"] == "raised"]
    print(f"In {time.monotonic() - began + WARM_UP_S:.0f} s, start-up included:")
    print(*watcher.messages[-STREAMS:], sep="", end="")
    print("Events:", {what: parts.told(watcher.events).count(what) for what in set(parts.told(watcher.events))})
    print("Memory in MB, the median of each tenth:", *(f"{np.median(x):.0f}" for x in np.array_split(memory_mb, 10)))
    print("Frame to alarm in ms (median, 95%, most):", *np.percentile(delays_ms or [np.nan], [50, 95, 100]).round())
    return cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        model, clip = prepare(folder := Path(scratch))
        os.chdir(folder)
        port = running.enter_context(parts.mediamtx(folder)).port
        for number in range(STREAMS):
            running.enter_context(parts.rtsp_camera(clip, port, f"chute{number}"))
        url = f"rtsp://me:$PASSWORD@127.0.0.1:{port}/chute"
        urls = [url.replace("$PASSWORD", quote(parts.PASSWORD, safe="")) + str(n) for n in range(STREAMS)]
        first = measure_bare(urls, model, 48)
        ours = measure_watch(folder, url, model, minutes)
        last = measure_bare(urls, model, 48)
        os.chdir(folder.parent)
    (cores, fps) = np.mean([first, last], axis=0)
    print(f"Decoding and the model: {first[0]:.3f} cores before, {last[0]:.3f} after, at {fps:.1f} frames a second")
    print(f"watch: {ours:.3f} cores, {ours / cores:.2f} times as much")


if __name__ == "__main__":
    main()
