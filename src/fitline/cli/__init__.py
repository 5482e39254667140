"""The command line: one short file for each command, which parses, calls the library and shows the result.

Commands import the library only when they run, so that `--help` is instant.
"""

import gc
import os
import signal
import sys

import typer

from fitline.cli import compare, fit, predict, score, show, update
from fitline.errors import InputError

app = typer.Typer(
    help="Linear and polynomial regression, from a table to a model and a verdict.",
    epilog="Exit codes: 0 done, 1 the system failed (such as a full disk), 2 bad input, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in fit.fit, predict.predict, score.score, show.show, update.update, compare.compare:
    app.command(no_args_is_help=True)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fitline {version('fitline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version and exit."),
) -> None:
    """Linear and polynomial regression, from a table to a model and a verdict."""


def main() -> None:
    gc.set_threshold(200_000)  # collecting during imports costs a tenth of a short run
    for name in "SIGTERM", "SIGHUP":  # unwind, so that temporary files are removed; but nohup's choice stands
        if (stop := getattr(signal, name, None)) and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        # On Windows, Typer would expand patterns in every argument, `--na *` too. The reader expands those of files.
        app(prog_name="fitline", windows_expand_args=False)
    except InputError as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("There is not enough memory. Lower --degree, or choose fewer columns with --features.", 1)
    except ChildProcessError as error:
        _fail(str(error), 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # what is still buffered would fail again
        _fail(
            f"{error.filename or 'Writing failed'}: {error.strerror or error}. Check the space and permissions.",
            1,
        )
    finally:
        gc.freeze()  # and another tenth on the way out


def _fail(message: str, code: int) -> None:
    from fitline.views.text import printable

    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(code)
