"""The paper's LSTM beside a plain Keras `fit`, and the default beside lifelines' Weibull regression."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core import registry, splits
from beltguard.core.config_file import load_config
from beltguard.core.contract import Training
from beltguard.core.metrics import auroc
from beltguard.nets.backend import seed_everything
from beltguard.repairs.assembly import read_log
from beltguard.repairs.encoding import encode
from beltguard.repairs.members.paper_training import EPOCHS, build, train
from beltguard.repairs.sample import write_mine
from beltguard.repairs.spells import spells_of
from beltguard.repairs.variables import paper_encoding, variables_of
from beltguard.workflow.prediction import Prediction
from benchmarks.common import Bench, Line, Lines, beside, timed


def lstm(bench: Bench) -> Line:
    """The same network, batches and epochs on the simulated mine, with compiling included."""
    path = write_mine(bench.scratch / "mine", 0)
    config: Any = load_config({"job": "repairs", "data": path, "method": "paper"})
    spells = spells_of(read_log(path, config.data))
    table = variables_of(spells)
    x = encode(spells.inputs, paper_encoding(spells))[table.index, None]
    y = table.filter(["Y1", "Y2"]).to_numpy(np.float32)
    y = (y - y.min(axis=0)) / np.maximum(np.ptp(y, axis=0), 1)
    held = splits.hold_out(spells.segment[table.index], 0.227, 0)

    def ours(network: Any) -> None:
        train(network, x[~held], y[~held], config, Training())

    def plain(network: Any) -> None:
        network.compile(config.method.optimizer, "mse")
        network.fit(x[~held], y[~held], batch_size=config.method.batch_size, epochs=EPOCHS, verbose=0)

    results = np.zeros((bench.rounds, 2, 2))
    for seed in range(bench.rounds):
        for at, trainer in enumerate((ours, plain)):
            seed_everything(seed)
            network = build(x.shape[-1], y.shape[1], config.method)
            results[seed, :, at] = timed(partial(trainer, network))[1], np.mean((network(x[held]) - y[held]) ** 2)
    seconds, errors = np.median(results, axis=0)
    return beside(f"repairs `paper`: {EPOCHS} epochs", "Keras `fit`", seconds, "held-out MSE", errors)


def forecast(bench: Bench, name: str) -> tuple[float, float]:
    """The seconds to fit on the water mains up to 2018, and how the plan ranks the next five years' breaks."""
    folder, method = bench.data / "repairs_water_mains", registry.method("repairs", name)
    config = load_config({"job": "repairs", "data": folder, "method": name, "as_of": "2018-01-01"})
    data = method.job.load(config)
    fitted, seconds = timed(lambda: method.fit(data, config, Training()))
    predictor = method.predictor(fitted, config.model_copy(update={"horizon_days": 1826}))
    plan = pd.DataFrame(list(Prediction(predictor, folder))).dropna(subset="risk")
    breaks = pd.read_csv(folder / "repairs.csv", dtype=str)
    broke = plan["segment_id"].isin(breaks["segment_id"][breaks["repair_date"].between("2018-01-02", "2023-01-01")])
    return seconds, auroc(broke, plan["risk"])


def measure(bench: Bench) -> Lines:
    import lifelines  # noqa: F401 (its import is not part of its fit)

    yield lstm(bench)
    seconds, scores = zip(*(forecast(bench, name) for name in ("auto", "weibull")), strict=True)
    yield beside("repairs `auto`: fitting", "lifelines' Weibull regression", seconds, "AUROC", scores)
