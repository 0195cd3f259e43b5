"""A belt's defects as people read them, on the status page and in the shift report."""

from collections.abc import Iterable, Mapping
from typing import Any

from beltguard.monitor.belt.defect import Defect
from beltguard.monitor.belt.passes import is_splice
from beltguard.monitor.store import Store

_LEAST_DAYS = 1 / 24  # growth over less than this is too noisy to scale up to a day


def origin_m(defects: Iterable[Defect]) -> float:
    """Positions count from the first splice that was seen or, without one, from where watching began."""
    return next((defect.place_m for defect in defects if defect.number and is_splice(defect.label)), 0.0)


def listing(store: Store, source: str) -> list[Mapping[str, Any]]:
    """Present defects first, and among them those that are longest and have grown most."""
    defects = [Defect.restored(facts) for facts in store.defects(source)]
    latest = {one["subject"]: one for one in store.incidents("source = ? AND subject LIKE 'defect %'", source)}
    zero_m, rows = origin_m(defects), []
    for defect in defects:
        grown_m, days = defect.growth or (None, 0.0)
        alarm = latest.get(defect.subject)
        status = "gone" if defect.gone else "noted" if not alarm else "false" if alarm["is_false"] else "present"
        rows.append(
            {
                "defect": defect.number,
                "label": defect.label,
                "status": status,
                "along_m": (defect.place_m - zero_m) % defect.loop_m,
                "across_m": defect.across_m,
                "length_mm": round(1000 * defect.length_m),
                "width_mm": round(1000 * defect.width_m),
                "growth_mm": None if grown_m is None else round(1000 * grown_m),
                "growth_mm_day": round(1000 * grown_m / days) if grown_m is not None and days >= _LEAST_DAYS else None,
                "score": defect.score,
                "passes": defect.passes,
                "first_seen": defect.first_seen,
                "last_seen": defect.last_seen,
                "loop_m": defect.loop_m,
                "picture_m": defect.picture_m,
                "snapshot": alarm["id"] if alarm and alarm["has_snapshot"] else None,
            }
        )
    return sorted(rows, key=_urgency)


def _urgency(row: Mapping[str, Any]) -> tuple[int, float]:
    size_mm = max(row["length_mm"], row["width_mm"])
    return ("present", "noted", "false", "gone").index(row["status"]), -size_mm - 2 * max(row["growth_mm"] or 0, 0)
