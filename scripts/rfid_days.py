"""The rfid job's accuracy from one recording day to another. DATA holds the public sets that docs/rfid.md names."""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import beltguard


def days(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, positions = Path(scratch), data / "rfid_positions"
        (folder / "inner").mkdir()
        for file in (positions / "test7").glob("*.csv"):
            shutil.copy(positions / "test6" / file.name, folder / "inner")
        reads = pd.read_csv(data / "rfid_moisture" / "reads.csv")
        for number, (_, day) in enumerate(reads.groupby(reads["recording"].str[:10]), 1):
            day.to_csv(folder / f"moisture{number}.csv", index=False)
        pairs = {
            "gestures, day 1 to 2": (data / "rfid_itemtest_gestures/day1", data / "rfid_itemtest_gestures/day2"),
            "moisture, day 1 to 2": (folder / "moisture1.csv", folder / "moisture2.csv"),
            "moisture, day 2 to 1": (folder / "moisture2.csv", folder / "moisture1.csv"),
            "positions, test6 to test7": (folder / "inner", positions / "test7"),
        }
        for number, (name, (path, test)) in enumerate(pairs.items()):
            config = {"job": "rfid", "data": {"path": str(path), "test": str(test)}}
            metrics = beltguard.train(config, folder / f"run{number}").metrics
            score, details = metrics["scores"]["accuracy"], metrics["details"]
            print(
                f"{name}: {metrics['samples']} samples, network {score['value']:.3f} ({score['low']:.2f} to "
                f"{score['high']:.2f}), forest {details['forest']:.3f}, commonest class {score['baseline']:.3f}, "
                f"unknown {details['unknown_share']:.3f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    days(parser.parse_args().data.resolve())
