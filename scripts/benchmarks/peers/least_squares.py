"""Our Levenberg-Marquardt and three others, in CPU seconds on one thread and in double precision.

Each contender notes its half sum of squares as it goes, from the same network and the same starting weights.
"""

import contextlib
import io
from collections.abc import Callable
from functools import partial
from itertools import islice
from time import process_time
from typing import Any

import numpy as np
import pyrenn
import torch
import torch_levenberg_marquardt as tlm
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from beltguard.rfid.network.levenberg import levenberg_marquardt
from beltguard.rfid.network.model import Network
from beltguard.rfid.network.objective import Objective
from benchmarks.common import timed

EPOCHS, PYRENN_EPOCHS = 60, 10

Note = Callable[[float], None]


def ours(network: Network, w: np.ndarray, x: np.ndarray, t: np.ndarray, note: Note) -> None:
    for epoch in islice(levenberg_marquardt(Objective(network, x, t, np.ones(len(x))), w), EPOCHS):
        note(epoch.error)


def with_scipy(network: Network, w: np.ndarray, x: np.ndarray, t: np.ndarray, note: Note, method: str) -> None:
    def residuals(w: np.ndarray) -> np.ndarray:
        r = (network(w, x) - t).ravel()
        note(r @ r / 2)
        return r

    least_squares(residuals, w, lambda w: network.jacobian(w, x)[:, 0], method=method, max_nfev=2 * EPOCHS)


def with_torch(network: Network, w: np.ndarray, x: np.ndarray, t: np.ndarray, note: Note) -> None:
    linear = [torch.nn.Linear(inputs - 1, units, dtype=torch.float64) for units, inputs in network.shapes]
    for module, layer in zip(linear, network.layers(w), strict=True):
        module.weight.data, module.bias.data = torch.tensor(layer[:, :-1]), torch.tensor(layer[:, -1])
    model = torch.nn.Sequential(linear[0], torch.nn.Tanh(), linear[1])
    trainer = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss(), solve_method="cholesky")
    inputs, targets = torch.tensor(x), torch.tensor(t)
    for _ in range(EPOCHS):
        note(float(trainer.training_step(inputs, targets)[1]) * len(x) / 2)


PEERS = {
    "SciPy `least_squares`, `trf`": partial(with_scipy, method="trf"),
    "SciPy `least_squares`, `lm`": partial(with_scipy, method="lm"),
    "torch-levenberg-marquardt": with_torch,
}


def timeline(contender: Callable[..., None], *problem: Any) -> tuple[np.ndarray, np.ndarray]:
    """The CPU seconds at each report, and the least error so far."""
    points, start = [], process_time()
    contender(*problem, lambda error: points.append((process_time() - start, error)))
    seconds, errors = np.array(points).T
    return seconds, np.minimum.accumulate(errors)


def with_pyrenn(network: Network, x: np.ndarray, t: np.ndarray) -> tuple[float, float]:
    """The seconds of one epoch, and the RMS error after `PYRENN_EPOCHS`. It starts from weights of its own."""

    def train(epochs: int) -> tuple[Any, float]:
        np.random.seed(0)
        net = pyrenn.CreateNN(list(network.sizes))
        with contextlib.redirect_stdout(io.StringIO()):
            return timed(lambda: pyrenn.train_LM(x.T, t.T, net, k_max=epochs), process_time)

    (net, seconds), (_, first_s) = train(PYRENN_EPOCHS), train(1)  # the difference leaves out its set-up
    return (seconds - first_s) / (PYRENN_EPOCHS - 1), np.sqrt(np.mean((pyrenn.NNOut(x.T, net) - t.T) ** 2))


def measure(table: list[list[float]], starts: int) -> dict[str, Any]:
    """For each peer, (our seconds, its seconds) and (our RMS error, its). The table's last column is the target."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    x, t = (np.ascontiguousarray(part) for part in np.hsplit(np.array(table), [-1]))
    network = Network((x.shape[1], 10, 1), softmax=False)
    weights = [network.initial(np.random.default_rng(seed)) for seed in range(starts)]
    timeline(with_torch, network, weights[0], x[:100], t[:100])  # its first steps import and trace
    mine = [timeline(ours, network, w, x, t) for w in weights]

    def rms(errors: list[float]) -> float:
        return np.sqrt(2 * np.array(errors) / len(x)).mean()

    epoch_s, error = with_pyrenn(network, x, t)
    my_epoch_s = np.median([seconds[-1] / len(seconds) for seconds, _ in mine])
    results = {"pyrenn": [(my_epoch_s, epoch_s), (rms([errors[PYRENN_EPOCHS - 1] for _, errors in mine]), error)]}
    for name, contender in PEERS.items():
        theirs = [timeline(contender, network, w, x, t) for w in weights]
        times = []
        for pair in zip(mine, theirs, strict=True):
            goal = max(errors[-1] for _, errors in pair)  # the least error that both reach
            times.append([seconds[np.argmax(errors <= goal)] for seconds, errors in pair])
        results[name] = [
            list(np.mean(times, axis=0)),
            [rms([errors[-1] for _, errors in runs]) for runs in (mine, theirs)],
        ]
    return results
