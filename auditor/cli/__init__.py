"""The command line. Each command is the `command` object in the module of its name."""

import atexit
import errno
import gc
import importlib
import importlib.util
import io
import pkgutil
import sys
import traceback
from typing import Any

import click

from auditor.errors import AuditorError, ExitCode, InputError
from auditor.runtime.batches import is_out_of_memory, keep_freed_memory
from auditor.version import __version__

_INTERRUPTED = 130
_RUN_MODELS = {"check", "demo", "download", "init", "mitigate", "run"}
_MODEL_LIBRARIES = ("torch", "timm", "transformers", "scipy")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Left to click, an interrupt or a crash would exit 1, which CI reads as a failed model.
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (KeyboardInterrupt, click.Abort):
            _stop(
                "Interrupted. Finished work is kept; run the command again to go on.", _INTERRUPTED
            )
        except AuditorError as error:
            _stop(f"Error: {error}", error.exit_code)
        except Exception as error:
            if is_out_of_memory(error):
                message = "Error: out of memory. Allow more, or audit a smaller sample."
                _stop(message, ExitCode.BAD_INPUT)
            if isinstance(error, OSError) and (fix := _FILE_SYSTEM_FIXES.get(error.errno or 0)):
                _stop(f"Error: {error}. {fix}", ExitCode.BAD_INPUT)
            traceback.print_exc()
            _stop("Internal error: this is a bug in auditor.", ExitCode.INTERNAL_ERROR)


_FILE_SYSTEM_FIXES = {
    errno.ENOSPC: "Free some space on that disk and run the command again.",
    errno.EDQUOT: "Free some space on that disk and run the command again.",
    errno.EACCES: "Change the permissions, or choose another place.",
    errno.EROFS: "Choose a place that can be written.",
}


def _stop(message: str, code: int) -> None:
    click.echo(message, err=True)
    raise click.exceptions.Exit(int(code))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="auditor")
def main() -> None:
    """Audit an image classifier and write a report for a person to sign.

    Exit codes: 0 pass, 1 fail, 2 bad input, 3 undecided, 4 verification failed, 5 internal error.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if (name := click.get_current_context().invoked_subcommand) in _RUN_MODELS:
        _require_full_install(name)
        keep_freed_memory()
        # Imports make a million lasting objects, and searching them for garbage takes seconds.
        gc.set_threshold(20_000, 10, 100)
        atexit.register(gc.freeze)


def _require_full_install(command: str | None) -> None:
    if missing := [name for name in _MODEL_LIBRARIES if not importlib.util.find_spec(name)]:
        raise InputError(
            f"`auditor {command}` runs models, and this install has no {missing[0]}. The "
            "reviewer's install only reads bundles. For the full package, run `pip install .` in "
            "auditor's repository, in an environment of its own."
        )
