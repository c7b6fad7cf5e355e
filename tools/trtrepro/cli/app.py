"""The `trtrepro` command: its subcommands, and how errors become messages and exit codes."""

import importlib
import io
import signal
import sys

import typer

from trtrepro import __version__
from trtrepro.cli.options import with_model_options
from trtrepro.core.errors import ExitCode, InputError, TrtReproError

# Each is a module of this package, with a function `command` or a Typer named `group`.
COMMANDS = (
    *("init", "run", "try_", "check", "gate", "bisect", "report", "record", "releases"),
    *("reduce", "workaround", "bundle", "explain"),
    *("list_", "new", "lint", "corpus"),
    *("toolchains", "doctor", "cache"),
)
TAKE_MODEL_FLAGS = ("try", "check", "gate", "bisect", "reduce", "workaround", "bundle", "new")
INTERRUPTED = 130


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"trtrepro {__version__}")
        raise typer.Exit


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        context_settings={"max_content_width": 110},
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    @app.callback()
    def trtrepro(
        version: bool = typer.Option(
            False, "--version", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ) -> None:
        """Find out whether your models work with TensorRT, and what to do if they do not.

        \b
        Can I ship this model?   trtrepro check MODEL.onnx
        Can I upgrade?           trtrepro gate --from rtx-1.6 --to rtx-1.7 MODEL.onnx
        What do I do about it?   trtrepro workaround MODEL.onnx -o fixed.onnx
                                 trtrepro bundle MODEL.onnx -o bug.zip

        A toolchain is one version of TensorRT, such as rtx-1.6. A target is the GPU to build for, such as sm86. A case
        is a folder with a model and what is known of its failure. A cell is one model on one toolchain and target.

        Exit codes: 0 good, 1 something was found, 2 bad usage or input, 3 something could not be tested.
        """

    for name in [name for name in COMMANDS if name.rstrip("_") == only] or COMMANDS:
        module = importlib.import_module(f"trtrepro.cli.{name}")
        if hasattr(module, "group"):
            app.add_typer(module.group, name=name)
        else:
            command = with_model_options(module.command) if name.rstrip("_") in TAKE_MODEL_FLAGS else module.command
            app.command(name.rstrip("_"), context_settings=getattr(module, "CONTEXT", None))(command)
    return app


def _refuse_misplaced_flags(arguments: list[str]) -> None:
    from trtrepro.core.flags import is_known_flag

    if flag := next(filter(is_known_flag, arguments), None):
        raise InputError(f"{flag} is a trtexec flag, and those come last, after `--`: MODEL -- {flag}")


def main() -> None:
    arguments, flags = sys.argv[1:], []
    command = arguments[0] if arguments else None
    if command in TAKE_MODEL_FLAGS and "--" in arguments:
        split = arguments.index("--")
        arguments, flags = arguments[:split], arguments[split + 1 :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files are removed, as on Ctrl-C
    try:
        if command in TAKE_MODEL_FLAGS:
            _refuse_misplaced_flags(arguments)
        build_app(command)(arguments, prog_name="trtrepro", obj=flags)
    except TrtReproError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        import errno

        print(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", file=sys.stderr)
        machine = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EIO, errno.EMFILE)
        sys.exit(ExitCode.INCONCLUSIVE if machine else ExitCode.BAD_INPUT)
    except MemoryError:
        print("error: trtrepro ran out of memory; free some, or raise `ulimit`", file=sys.stderr)
        sys.exit(ExitCode.INCONCLUSIVE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # for which Typer exits 1, as if something had been found
            sys.exit(ExitCode.INCONCLUSIVE)
        raise
    except Exception:
        import traceback

        traceback.print_exc()
        print("error: this is a defect of trtrepro, and says nothing about your model", file=sys.stderr)
        sys.exit(ExitCode.INCONCLUSIVE)
