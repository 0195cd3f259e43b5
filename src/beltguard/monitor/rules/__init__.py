"""When each job's results become an alarm."""

from beltguard.core import registry
from beltguard.core.errors import UsageError
from beltguard.monitor.journal import Journal
from beltguard.monitor.rules.base import Rule
from beltguard.monitor.site import SourceSettings
from beltguard.workflow.model import Model

_RULES = {
    "blockage": "lasting:Chute",
    "roller": "lasting:Rollers",
    "alignment": "lasting:Drift",
    "tear": "tears:Tears",
    "rfid": "tags:Tags",
}


def rule_for(model: Model, settings: SourceSettings, journal: Journal) -> Rule:
    if model.job not in _RULES:
        raise UsageError(f"model: a {model.job} model has nothing live to watch. Use `beltguard predict`.")
    return registry.lazy(f"{__name__}.{_RULES[model.job]}")(model, settings, journal)
