"""A trained model."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from beltguard.core import model_file, registry
from beltguard.core.config import Config
from beltguard.core.config_file import changed
from beltguard.core.contract import Predictor
from beltguard.core.errors import BeltguardError, ModelFileError, UsageError, nearest
from beltguard.core.files import check_output, replacing
from beltguard.core.names import fold
from beltguard.workflow.prediction import Prediction

if TYPE_CHECKING:
    from beltguard.workflow.run import Run

_DATA_KEYS_FIXED = ("data.path", "data.test")


def load(path: str | PathLike[str], job: str | None = None) -> "Model":
    """Open a model file, or the one in a run's folder. With `job`, a model for another job is refused."""
    path = Path(path) / "model.beltguard" if Path(path).is_dir() else Path(path)
    stored = model_file.load(path)
    if job is not None and stored.config.job != job:
        raise ModelFileError(f"{path} is a {stored.config.job} model, and a {job} model is needed here.")
    return Model(stored, path)


class Model:
    """A model file, opened. `beltguard.load` and `beltguard.train` give one."""

    def __init__(self, stored: model_file.Stored, path: Path) -> None:
        self.stored = stored
        self.path = path
        self.config = stored.config
        self.method = registry.method(self.config.job, self.config.method.name)
        self._latest: tuple[str, Predictor] | None = None

    def __repr__(self) -> str:
        return f"<beltguard {self.job} model, method {self.config.method.name}, from {self.path}>"

    @property
    def job(self) -> str:
        return self.config.job

    def predict(
        self,
        inputs: Any,
        *,
        draw: str | PathLike[str] | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Predict for a path, an RGB array, a DataFrame, or a list of them. `settings` are as for `--set`.

        A file that cannot be read gives a row whose `status` is "unknown", with the cause in `reason`.
        Recordings are shared among `jobs` processes, or the workers of the Dask cluster at `scheduler`.
        """
        prediction = self.prediction(inputs, settings, Path(draw) if draw else None, overwrite, jobs, scheduler)
        table = pd.DataFrame(list(prediction), columns=prediction.columns)
        return table.astype({name: kind for name, kind in (("alarm", "boolean"), ("frame", "Int64")) if name in table})

    def prediction(
        self,
        inputs: Any,
        settings: Mapping[str, Any],
        draw: Path | None,
        overwrite: bool,
        jobs: int | None,
        scheduler: str | None,
    ) -> Prediction:
        """The rows of `predict`, computed as they are iterated."""
        if jobs is None and scheduler is None:
            return Prediction(self.predictor(settings), inputs, draw, overwrite)
        from beltguard.workflow.archive import SharedPrediction
        from beltguard.workflow.workers import Workers

        return SharedPrediction(self, settings, inputs, draw, overwrite, Workers(jobs, scheduler))

    def evaluate(
        self,
        data: str | PathLike[str],
        out: str | PathLike[str] | None = None,
        overwrite: bool = False,
        **settings: Any,
    ) -> "Run":
        """Score labelled data; see `beltguard.evaluate`."""
        from beltguard.workflow.evaluate import evaluate

        return evaluate(self, data, out, settings, overwrite)

    def export_keras(self, path: str | PathLike[str]) -> None:
        """Write the trained Keras network to a `.keras` file."""
        if "network.keras" not in self.stored.fitted.files:
            raise BeltguardError(f"This model (method {self.config.method.name}) holds no Keras network.")
        check_output(Path(path))
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.stored.fitted.files["network.keras"])

    def predictor(self, settings: Mapping[str, Any] | None = None) -> Predictor:
        """The running form of the model, with the settings that need no new training changed."""
        settings = dict(settings or {})
        if self._latest is None or self._latest[0] != repr(settings):
            config = self.configured(settings)
            try:
                self._latest = repr(settings), self.method.predictor(self.stored.fitted, config)
            except (LookupError, TypeError) as error:
                raise ModelFileError(f"{self.path} is damaged ({error!r}).") from error
        return self._latest[1]

    def configured(self, settings: Mapping[str, Any]) -> Config:
        """The model's config with these settings changed, if they need no new training."""
        data_keys = [f"data.{name}" for name in type(self.config.data).model_fields]
        valid = [*sorted(self.config.adjustable), *(key for key in data_keys if key not in _DATA_KEYS_FIXED)]
        for key in settings:
            if not any(f"{fold(key)}.".startswith(f"{fold(name)}.") for name in valid):
                raise UsageError(f"'{key}' cannot be set on a trained {self.job} model. {nearest(key, valid)}")
        return changed(self.config, settings)
