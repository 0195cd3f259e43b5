"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import errno
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from beltguard import __version__

if TYPE_CHECKING:
    from beltguard.workflow.run import Run

_PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        from beltguard.core.errors import BeltguardError

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BeltguardError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status)
        except OSError as error:
            if error.errno == errno.EPIPE:  # as after `| head`; Click ends quietly
                raise
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("This machine ran out of memory.") from error


def _parse_settings(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    from beltguard.core.errors import DataError
    from beltguard.core.yaml_file import parse_yaml

    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
        try:
            settings[key.strip()] = parse_yaml(value, key)
        except DataError as error:
            raise click.BadParameter(str(error)) from error
    return settings


_set = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", callback=_parse_settings, help="Change a setting."
)
_overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier results.")


def _workers(tasks: str) -> Callable[[Any], Any]:
    jobs = click.option("--jobs", type=int, metavar="N", help=f"Share the {tasks} among N processes; -1 is one a core.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Share them among a Dask cluster's workers.")
    return lambda command: jobs(scheduler(command))


def _out_folder(default: str) -> Callable[[Any], Any]:
    return click.option("--out", type=_PATH, metavar="DIR", help=f"Where results go. [default: a new runs/{default}]")


def _show(run: "Run") -> None:
    click.echo(f"{run.metrics['verdict']}\nModel:  {run.model.path}\nReport: {run.report}")


def _print_events(site: Path) -> None:
    import json
    from contextlib import closing

    from beltguard.monitor.signals import until_told_to_stop
    from beltguard.monitor.watch import watch

    with until_told_to_stop() as stop, closing(watch(site, stop)) as events:
        for event in events:
            click.echo(json.dumps(event, ensure_ascii=False))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="beltguard")
def main() -> None:
    """Condition monitoring for conveyor belts.

    The jobs are rfid, repairs, tear, blockage, roller and alignment. Start with `beltguard demo`.
    """


@main.command()
@click.argument("job", required=False)
@_out_folder("demo")
@_overwrite
def demo(job: str | None, out: Path | None, overwrite: bool) -> None:
    """Train, score and report on simulated data. `demo watch` plays a plant with faults in it."""
    if job and job.lower() == "watch":
        from beltguard.monitor.demo import demo_watch

        click.echo(f"Report: {demo_watch(out, overwrite, _print_events)}")
        return
    from beltguard.workflow.demo import demo

    for report in demo(job, out, overwrite):
        click.echo(f"Report: {report}")


@main.command()
@click.argument("job")
@click.argument("data", type=_PATH, required=False)
@click.option("--paper", is_flag=True, help="Write the paper's whole experiment, for `compare`.")
@click.option("--out", type=_PATH, metavar="FILE", help="Where the config goes. [default: JOB.yaml]")
@_set
@_overwrite
def init(job: str, data: Path | None, paper: bool, out: Path | None, settings: dict[str, Any], overwrite: bool) -> None:
    """Look at DATA and write a commented config for it. `init watch` prints a site file."""
    if job.lower() == "watch":
        from beltguard.monitor.site import example_site

        if data or paper or settings:
            raise click.UsageError("`init watch` takes only --out and --overwrite.")
        click.echo(example_site(out, overwrite), nl=False)
        return
    if data is None:
        raise click.UsageError("Missing argument 'DATA'.")
    from beltguard.workflow.init import init

    path = init(job, data, paper, out, settings, overwrite)
    click.echo(f"{path.read_text('utf-8')}\n# Saved. Next: beltguard {'compare' if paper else 'train'} {path}")


@main.command()
@click.argument("config", type=_PATH)
@_out_folder("JOB-check")
@_set
@_overwrite
def check(config: Path, out: Path | None, settings: dict[str, Any], overwrite: bool) -> None:
    """Summarise the data of CONFIG and name its problems. Trains nothing."""
    from beltguard.workflow.check import check

    checked = check(config, out, settings, overwrite)
    click.echo("\n".join([*checked.summary, *map(str, checked.problems), f"Report: {checked.report}"]))
    if not checked.usable:
        sys.exit(1)


@main.command()
@click.argument("config", type=_PATH)
@_out_folder("JOB")
@_set
@_overwrite
@_workers("folds")
def train(config: Path, out: Path | None, settings: dict[str, Any], overwrite: bool, **workers: Any) -> None:
    """Train and score the model that CONFIG describes.

    Ctrl-C keeps the best model so far, and the same command then resumes.
    """
    from beltguard.workflow.train import train

    _show(train(config, out, settings, overwrite, **workers))


@main.command()
@click.argument("model", type=_PATH)
@click.argument("data", type=_PATH)
@_out_folder("JOB-evaluation")
@_set
@_overwrite
def evaluate(model: Path, data: Path, out: Path | None, settings: dict[str, Any], overwrite: bool) -> None:
    """Score MODEL on labelled DATA that it did not train on."""
    from beltguard.workflow.evaluate import evaluate

    _show(evaluate(model, data, out, settings, overwrite))


@main.command()
@click.argument("model", type=_PATH)
@click.argument("inputs", type=_PATH, nargs=-1, required=True, metavar="INPUT...")
@click.option("--out", type=_PATH, metavar="FILE", help="A .csv, .jsonl or .xlsx file. [default: print CSV]")
@click.option("--draw", type=_PATH, metavar="DIR", help="Write annotated pictures and video here.")
@_set
@_overwrite
@_workers("recordings")
def predict(
    model: Path,
    inputs: tuple[Path, ...],
    out: Path | None,
    draw: Path | None,
    settings: dict[str, Any],
    overwrite: bool,
    **workers: Any,
) -> None:
    """Run MODEL on files or folders."""
    from beltguard.core import table_output
    from beltguard.core.errors import DataError
    from beltguard.core.files import check_output, list_files
    from beltguard.workflow.model import load

    if out:
        table_output.check_suffix(out)
    loaded = load(model)
    predictor = loaded.predictor(settings)
    if out and out.exists():
        tables = [file for one in inputs for file in list_files(one, predictor.table_suffixes)]
        check_output(out, [*inputs, *tables], overwrite)
    prediction = loaded.prediction(inputs, settings, draw, overwrite, **workers)
    if out:
        table_output.write_rows(out, prediction.columns, prediction, predictor.sheets)
    else:
        table_output.write_csv(sys.stdout, prediction.columns, prediction)
    if prediction.unreadable:
        raise DataError(prediction.unreadable)


@main.command()
@click.argument("config", type=_PATH)
@_out_folder("JOB-comparison")
@_set
@_overwrite
@_workers("combinations")
def compare(config: Path, out: Path | None, settings: dict[str, Any], overwrite: bool, **workers: Any) -> None:
    """Train every combination under `compare:` on the same folds.

    The same command resumes, and repeats no finished combination.
    """
    from beltguard.workflow.compare import compare

    result = compare(config, out, settings, overwrite, **workers)
    brief = [name for name in result.table if not name.endswith(("_low", "_high", "_baseline", "folder", "problem"))]
    click.echo(result.table[brief].to_string(index=False, na_rep="", float_format="{:.3f}".format))
    click.echo(f"Report: {result.report}")
    if failed := result.table["problem"].astype(bool).sum():
        raise click.ClickException(f"{failed} of {len(result.table)} combinations did not run; the report says why.")


@main.command()
@click.argument("site", type=_PATH)
def watch(site: Path) -> None:
    """Watch the cameras and readers of a SITE file, and print each event as a line of JSON.

    `beltguard init watch` prints a site file to start from. Ctrl-C stops.
    """
    from beltguard.monitor.signals import leave

    _print_events(site)
    leave()


@main.command()
@click.argument("source")
@click.option("--out", type=_PATH, metavar="DIR", help="A folder, or one .mp4 file. [default: a new runs/recording]")
@click.option("--video", is_flag=True, help="Save five-minute videos, not pictures.")
@click.option("--fps", type=click.FloatRange(0.001, 240), help="Frames a second. [default: 1, or 5 for video]")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=60.0, show_default=True, help="How long.")
@_overwrite
def record(source: str, out: Path | None, video: bool, fps: float | None, minutes: float, overwrite: bool) -> None:
    """Save frames or video from a camera, to train on.

    SOURCE is an rtsp:// or http:// address, a webcam's number, a video file or a folder that fills. Write a password
    as $NAME, in single quotes, and keep it in that environment variable. Ctrl-C keeps what was saved.
    """
    from beltguard.monitor.record import record
    from beltguard.monitor.signals import leave, until_told_to_stop

    with until_told_to_stop() as stop:
        click.echo(record(source, out, video, fps, minutes, overwrite, stop))
    leave()


@main.command()
@click.argument("events", type=_PATH, metavar="EVENTS.db")
@click.option("--out", type=_PATH, metavar="DIR", help="Where it goes. [default: a new runs/shift]")
@click.option("--since", metavar="TIME", help="The shift's start, such as '2025-03-01 06:00'. [default: the first]")
@click.option("--until", metavar="TIME", help="The shift's end. [default: the last]")
@click.option("--hours", type=click.FloatRange(0, 1e6, min_open=True), help="The shift's length.")
@click.option("--false-frames", type=_PATH, metavar="DIR", help="Also export the frames marked false, to train on.")
@_overwrite
def report(
    events: Path,
    out: Path | None,
    since: str | None,
    until: str | None,
    hours: float | None,
    false_frames: Path | None,
    overwrite: bool,
) -> None:
    """Write a shift report from the database that `watch` keeps."""
    from beltguard.monitor.shift import report

    click.echo(report(events, out, since, until, hours, false_frames, overwrite))
