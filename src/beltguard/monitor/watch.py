"""Running a site."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from beltguard.core.config_file import ConfigSource
from beltguard.core.errors import BeltguardError, DataError, Problem
from beltguard.core.progress import say
from beltguard.monitor.journal import Journal
from beltguard.monitor.outputs.delivery import Output, deliver
from beltguard.monitor.site import Site, read_site
from beltguard.monitor.station import Station
from beltguard.monitor.store import Event, Store

_CALLER = "caller"
_PARTING_S = 15.0


def watch(site: ConfigSource, stop: threading.Event | None = None) -> Generator[Event, None, None]:
    """Watch a site, given as a file or a dict, and yield each event as a dict once it is stored.

    It ends when every source is a recording that has ended, when `stop` is set, or when the generator is closed. An
    event counts as taken when the next is asked for; the next run starts with those that were not.

    >>> for event in beltguard.watch("site.yaml"):
    ...     print(event["source"], event["kind"], event["event"])
    """
    settings = read_site(site)
    outputs = _outputs(settings)
    with _only_watcher(settings.database), closing(Store(settings.database, settings.snapshots_mb, True)) as store:
        for name in (_CALLER, *(output.name for output in outputs)):
            store.enrol(name)
        stations = [Station(name, source, store) for name, source in settings.sources.items()]
        for left in store.query("SELECT DISTINCT source FROM incidents WHERE ended_at IS NULL"):
            if left["source"] not in settings.sources:
                Journal(store, left["source"]).end()
        errors: list[BaseException] = []
        with ExitStack() as running:
            if settings.page:
                from beltguard.monitor.page.server import serving

                say(f"Status page: {running.enter_context(serving(settings.page, stations, outputs, store))}")
            for output in outputs:
                output.start()
                running.callback(output.close)
            running.enter_context(_threads([partial(deliver, output, store) for output in outputs], errors))
            running.enter_context(_threads([partial(_show_state, output, stations) for output in outputs], errors))
            threads = running.enter_context(_threads([station.run for station in stations], errors))
            say(f"Watching {', '.join(settings.sources)}. Events are kept in {settings.database}")
            while not (errors or (stop and stop.is_set())) and any(thread.is_alive() for thread in threads):
                yield from _news(store, wait_s=0.1)
        while store.undelivered(_CALLER):
            yield from _news(store)
    for station in stations:
        dropped = f", {station.source.dropped:,} dropped" if station.source.live else ""
        say(f"{station.name}: {station.frames:,} judged{dropped}")
    if errors:
        raise errors[0]
    if failures := [Problem(station.failure, station.name) for station in stations if station.failure]:
        raise DataError(failures)


def _news(store: Store, wait_s: float = 0) -> Iterator[Event]:
    for event in store.undelivered(_CALLER, wait_s):
        yield event
        store.delivered(_CALLER, event)


def _show_state(output: Output, stations: list[Station], end: threading.Event) -> None:
    while not end.wait(0.1):
        output.show({station.name: station.state() for station in stations})


def _outputs(site: Site) -> list[Output]:
    outputs: list[Output] = []
    if site.mqtt:
        from beltguard.monitor.outputs.broker import Broker

        outputs.append(Broker(site.mqtt, site.sources))
    if site.webhook:
        from beltguard.monitor.outputs.webhook import Webhook

        outputs.append(Webhook(site.webhook))
    return outputs


@contextmanager
def _only_watcher(database: Path) -> Iterator[None]:
    """Two watchers would send each other's events. The system frees the lock if this one is killed."""
    database.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(database.with_name(f".{database.name}.lock"), thread_local=False).acquire(blocking=False)
    except Timeout:
        raise BeltguardError(f"Another `watch` is using {database}. Stop it, or set `database:`.") from None
    with held:
        yield


@contextmanager
def _threads(
    tasks: list[Callable[[threading.Event], None]], errors: list[BaseException]
) -> Iterator[list[threading.Thread]]:
    """Run tasks until the block ends, which sets the event that each is given."""
    end = threading.Event()

    def guarded(task: Callable[[threading.Event], None]) -> None:
        try:
            task(end)
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=guarded, args=[task], daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield threads
    finally:
        end.set()
        for thread in threads:
            thread.join(_PARTING_S)
