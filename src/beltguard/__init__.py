"""Condition monitoring for conveyor belts.

>>> run = beltguard.train("tear.yaml")
>>> beltguard.load("runs/tear/model.beltguard").predict("frames/")
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beltguard.core.errors import BeltguardError
    from beltguard.monitor.watch import watch
    from beltguard.workflow.compare import compare
    from beltguard.workflow.evaluate import evaluate
    from beltguard.workflow.model import Model, load
    from beltguard.workflow.run import Run
    from beltguard.workflow.train import train

__version__ = "0.1.0"
__all__ = ["BeltguardError", "Model", "Run", "compare", "evaluate", "load", "train", "watch"]

# These libraries report usage unless told otherwise before they are imported.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "YOLO_OFFLINE"):
    os.environ.setdefault(_switch, "1")

_HOMES = {
    "BeltguardError": "core.errors",
    "Model": "workflow.model",
    "Run": "workflow.run",
    "compare": "workflow.compare",
    "evaluate": "workflow.evaluate",
    "load": "workflow.model",
    "train": "workflow.train",
    "watch": "monitor.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'beltguard' has no attribute {name!r}")
    return getattr(import_module(f"beltguard.{_HOMES[name]}"), name)
