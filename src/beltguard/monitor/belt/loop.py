"""Where the belt is on its loop, held by the defects themselves.

A Kalman filter over s = (x, k, p₁ ... pₙ): the true travel x, the true metres k in each metre that the odometer counts,
and each mark's place p. Counting d metres adds k·d to x. Seeing mark j at a point that the odometer put d metres from
its present count says that

    x + k·d − pⱼ = 0  (modulo the loop's length).

The first mark to come round again therefore corrects the speed, and with it the places of all the others.
"""

import numpy as np

_SPEED_ERROR = 0.02
_SPEED_WANDER = 0.002  # in one revolution, as the load changes
_SLIP = 0.001  # of the loop, in one revolution
_X, _K, _MARKS = 0, 1, 2


class Loop:
    def __init__(self, loop_m: float, sighting_error_m: float) -> None:
        self.loop_m, self._sighting_variance = loop_m, sighting_error_m**2
        self._state = np.array([0.0, 1.0])
        self._covariance = np.diag([0.0, _SPEED_ERROR**2])
        self._odometer_m = 0.0

    @property
    def places_m(self) -> np.ndarray:
        return self._state[_MARKS:] % self.loop_m

    @property
    def speed_ratio(self) -> float:
        return float(self._state[_K])

    def position_m(self, odometer_m: float) -> float:
        return float(self._state[_X] + self._state[_K] * (odometer_m - self._odometer_m)) % self.loop_m

    def advance(self, odometer_m: float) -> None:
        d, self._odometer_m, covariance = odometer_m - self._odometer_m, odometer_m, self._covariance
        self._state[_X] = (self._state[_X] + self._state[_K] * d) % self.loop_m
        covariance[_X] += d * covariance[_K]
        covariance[:, _X] += d * covariance[:, _K]
        laps = d / self.loop_m
        wander = _SPEED_WANDER**2 * min(laps, (_SPEED_ERROR / _SPEED_WANDER) ** 2)
        covariance[:_MARKS, :_MARKS] += wander * np.array([[d * d / 3, d / 2], [d / 2, 1]])
        covariance[_X, _X] += laps * (_SLIP * self.loop_m) ** 2

    def slip(self, metres: float) -> None:
        """Allow for the odometer having lost or gained about this much."""
        self._covariance[_X, _X] += min(metres, self.loop_m) ** 2

    def compare(self, seen_m: float) -> tuple[np.ndarray, np.ndarray]:
        """For each mark, how far a point seen at this odometer count lies past it, and that distance's error."""
        d, covariance = seen_m - self._odometer_m, self._covariance
        with_point = covariance[_X] + d * covariance[_K]
        variance = with_point[_X] + d * with_point[_K] - 2 * with_point[_MARKS:] + covariance.diagonal()[_MARKS:]
        misses_m = self.wrap(self.position_m(seen_m) - self._state[_MARKS:])
        return misses_m, np.sqrt(np.maximum(variance, 0) + self._sighting_variance)

    def wrap(self, metres: np.ndarray) -> np.ndarray:
        """Distances the short way round."""
        return (metres + self.loop_m / 2) % self.loop_m - self.loop_m / 2

    def recognise(self, mark: int, seen_m: float, extra_error_m: float) -> None:
        """Take a sighting of a known mark."""
        misses_m, errors_m = self.compare(seen_m)
        covariance = self._covariance
        shared = covariance[_X] + (seen_m - self._odometer_m) * covariance[_K] - covariance[_MARKS + mark]
        gain = shared / (errors_m[mark] ** 2 + extra_error_m**2)
        self._state -= gain * misses_m[mark]
        covariance -= np.outer(gain, shared)

    def add(self, seen_m: float, extra_error_m: float) -> None:
        """Make a point the last mark."""
        if len(self._state) == _MARKS:  # with no marks, there is nothing for the position to be wrong about
            self._covariance[_X] = self._covariance[:, _X] = 0
        d = seen_m - self._odometer_m
        shared = self._covariance[_X] + d * self._covariance[_K]
        own = shared[_X] + d * shared[_K] + self._sighting_variance + extra_error_m**2
        self._append(self.position_m(seen_m), shared, own)

    def restore(self, places_m: list[float]) -> None:
        """Take the marks of an earlier run. Where the belt stands among them is not known."""
        for place_m in places_m:
            self._append(place_m, np.zeros(len(self._state)), self._sighting_variance + (_SLIP * self.loop_m) ** 2)
        self.slip(self.loop_m)

    def remove(self, mark: int) -> None:
        kept = np.delete(np.arange(len(self._state)), _MARKS + mark)
        self._state, self._covariance = self._state[kept], self._covariance[np.ix_(kept, kept)]

    def _append(self, place_m: float, shared: np.ndarray, own: float) -> None:
        self._state = np.append(self._state, place_m)
        self._covariance = np.block([[self._covariance, shared[:, None]], [shared, own]])
