"""The site file: what to watch, and where events go."""

import re
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from beltguard.core.config import ConfigPath, Settings
from beltguard.core.config_file import ConfigSource, explain, read_raw
from beltguard.core.errors import UsageError
from beltguard.core.files import check_output, replacing
from beltguard.core.names import fold
from beltguard.monitor.address import is_address

MAX_SOURCES = 200
_MAY_HOLD_SECRETS = {"input", "url", "token", "mqtt", "webhook", "page"}


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _url_alone(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


class BeltSettings(Settings):
    """The belt under a tear camera. With it, sightings merge into a register of defects."""

    speed_m_s: float = Field(gt=0, le=30)
    """The belt's usual speed, to within 5%."""
    loop_m: float = Field(gt=0, le=100_000)
    """The length of the whole loop, carrying side and return."""
    view_m: float = Field(gt=0)
    """How much belt the picture spans along the direction of travel."""
    direction: Literal["down", "up", "left", "right"]
    """Which way the belt moves in the picture."""

    @model_validator(mode="after")
    def _loop_is_longer(self) -> Self:
        if self.loop_m < 3 * self.view_m:
            raise ValueError("loop_m must be at least three times view_m; both are in metres")
        return self


class SourceSettings(Settings):
    """One camera or reader, and its model."""

    input: str
    """An `rtsp://`, `http://` or `mqtt://` address, a webcam's number, a video, a folder or a reader log."""
    model: ConfigPath
    """A model file, or a run's folder."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Changes to the model, as for `predict --set`."""
    fps: float | None = Field(None, ge=0.001, le=1000)
    """The most frames a second to analyse. Default: 5 from a live camera; all for tears, and from a recording."""
    follow: bool = True
    """Whether a folder or a log goes on filling. If not, it is a recording."""
    start: datetime | None = None
    """When a recorded video began. Default: the file's time of last change, less its length."""
    real_time: bool = False
    """Play a recording at the speed at which it was made, as if it were happening now."""
    persistence_s: float | None = Field(None, ge=0, le=86_400)
    """How long a chute, roller, drift or crack must stay flagged. Default: 5, or as the model needs."""
    clear_s: float = Field(5, ge=0, le=86_400)
    """How long all must look normal before an alarm clears."""
    alarm_on: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    """The classes that raise an alarm. Default: all but the healthy or clean class, and splices."""
    sure_score: float | None = Field(None, gt=0, le=1)
    """The tear score at which one frame raises the alarm. Default: from the model's thresholds."""
    belt: BeltSettings | None = None
    """The belt under a tear camera, for the register of defects."""
    offline_s: float | None = Field(None, ge=0.5, le=604_800)
    """How long a source may send nothing. Default: 10 for a camera; otherwise 60, or three of its usual pauses."""
    frozen_s: float = Field(20, gt=0)
    """How long a camera may send no new picture."""
    ignore: Annotated[list[Literal["dark", "frozen", "blurred"]], BeforeValidator(_listed)] = Field(
        default_factory=list
    )
    """Faults not to look for, where a camera's normal pictures would pass for them."""
    pass_s: float | None = Field(None, gt=0, le=3600)
    """For an rfid model trained on whole files: the longest run of reads to judge as one. Default: as in training."""
    ca_file: ConfigPath | None = None
    """For an `mqtts://` input: the certificate of the plant's own authority."""

    @field_validator("input")
    @classmethod
    def _locate(cls, given: str, info: ValidationInfo) -> str:
        given = given.strip()
        if not given:
            raise ValueError("it is empty")
        if is_address(given) or given.isdecimal():
            return given
        if re.match(r"[^/\\]+:(?![/\\]).*@", given):  # a login, which must not be shown as part of a path
            raise ValueError("an address starts with rtsp://, http:// or mqtt://, and has $NAME for its password")
        return str((info.context or {}).get("base", Path()) / Path(given.replace("\\", "/")).expanduser())


class BrokerSettings(Settings):
    """An MQTT broker that gets the events and the state."""

    url: str
    """`mqtt://` or, with TLS, `mqtts://`, then `[user:$PASSWORD@]host[:port][/topic]`. Default topic: `beltguard`."""
    ca_file: ConfigPath | None = None
    """The certificate of the plant's own authority. Default: the authorities that the system trusts."""


class WebhookSettings(Settings):
    """A web address to which each event is posted as JSON."""

    url: str
    """An `http://` or `https://` address, or `$NAME` if the address itself is secret."""
    token: str | None = None
    """`$NAME` of a bearer token."""
    ca_file: ConfigPath | None = None
    """The certificate of the plant's own authority. Default: the public authorities."""


class PageSettings(Settings):
    """The status page. `page: false` turns it off."""

    host: str = "127.0.0.1"
    """Where it listens. Any address but loopback needs `token`."""
    port: int | None = Field(None, ge=0, le=65_535)
    """Default: 8321, or any free port if that is taken."""
    token: str | None = None
    """`$NAME` of the page's password, of 12 characters or more."""


class Site(Settings):
    """A whole site."""

    sources: dict[str, SourceSettings] = Field(min_length=1, max_length=MAX_SOURCES)
    """Each source under a name of your choice."""
    database: ConfigPath = Field(Path("events.db"), validate_default=True)
    """Where events, snapshots and defects are kept. It counts from the site file."""
    snapshots_mb: float = Field(500, ge=0)
    """The cap on stored snapshots, in MB. The oldest go first, and those marked false last."""
    mqtt: Annotated[BrokerSettings | None, BeforeValidator(_url_alone)] = None
    webhook: Annotated[WebhookSettings | None, BeforeValidator(_url_alone)] = None
    page: Annotated[
        PageSettings | None, BeforeValidator(lambda on: ({} if on else None) if isinstance(on, bool) else on)
    ] = Field(default_factory=PageSettings)


def read_site(source: ConfigSource) -> Site:
    """Read and validate a site file, or a dict of the same shape."""
    raw, base = read_raw(source, "a site file is YAML that starts with `sources:`; see `beltguard init watch`")
    try:
        return Site.model_validate(raw, context={"base": base})
    except ValidationError as error:
        raise UsageError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def example_site(out: Path | None = None, overwrite: bool = False) -> str:
    """The commented site file, which is also saved to `out` if that is given."""
    text = (files("beltguard.monitor") / "site.yaml").read_text("utf-8")
    if out:
        check_output(out, overwrite=overwrite)
        with replacing(out) as draft:
            draft.write_text(text, "utf-8")
    return text


def _explain(fault: Any) -> str:
    """A fault in words, without the value where that may be an address with its password."""
    place = fault["loc"]
    if "://" in str(fault["input"]) or (place and fold(place[-1]) in _MAY_HOLD_SECRETS):
        fault = fault | {"input": {}}
    if place[:1] != ("sources",) or len(place) < 2:
        return explain(Site, fault)
    if len(place) == 2 or place[2] == "[key]":
        return f"sources.{place[1]}: a source is a name (in quotes if need be) with `input:` and `model:` under it."
    return f"sources.{place[1]}: {explain(SourceSettings, fault | {'loc': place[2:]})}"
