"""The `mixplan` command. Each command imports what it needs when it runs, so that --help answers at once."""

import gc
import io
import logging
import os
import sys

import typer

from mixplan.cli import alerts, finance, jobs, lift_tests, reading, setup, trying
from mixplan.schemas.problems import MixplanError

RARE_COLLECTION = (200_000, 20, 100)  # at the default, collecting takes a third of the time of importing

app = typer.Typer(
    help="From a weekly marketing file to a budget plan that can be read in SQL.",
    epilog="Exit codes: 0 done or skipped, 2 bad or held input, 3 model rejected, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(setup.demo, setup.init, reading.check, jobs.run, jobs.plan, jobs.serve, reading.status),
    *(finance.roi, finance.explain, finance.review),
    *(
        reading.report,
        reading.export,
        reading.publish,
        alerts.alert,
        jobs.carryover,
        jobs.backtest,
        jobs.restore,
        trying.stress,
        trying.compare,
    ),
):
    app.command()(command)
app.add_typer(lift_tests.app, name="test")


def main() -> None:
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    logging.raiseExceptions = False  # or Prefect prints its server's errors for every log line on a full disk
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal that cannot show a user's name must not end the command
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(*RARE_COLLECTION)
    try:
        app()
    except (MixplanError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    finally:
        gc.freeze()  # spares the exit a second of collecting
