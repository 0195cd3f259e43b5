"""Our own detector, which trains on a laptop. `beltguard.tear.native` holds its parts."""

from beltguard.core.contract import Method
from beltguard.core.registry import lazy
from beltguard.tear.job import JOB
from beltguard.tear.native.config import NativeConfig
from beltguard.tear.native.predictor import NativeDetector

METHOD = Method(
    job=JOB,
    config=NativeConfig,
    fit=lazy("beltguard.tear.native.training:fit"),
    predictor=NativeDetector,
    minutes=14,
    continues=True,
)
