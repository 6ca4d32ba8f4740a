"""The command line. Command modules import the library inside their functions, so that help is instant."""

import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from kinwise.errors import InputError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

COMMANDS = {
    "classify": "Predict the unknown labels.",
    "score": "Score new rows with a saved scorer.",
    "diagnose": "Measure how much signal the links carry, and whether it is the same everywhere.",
    "evaluate": "Compare models on the same splits.",
    "groups": "Find groups and their types.",
    "queue": "List the nodes or rings to review first, with reasons.",
    "explain": "Break one node's score into its causes.",
    "suggest": "Choose the nodes whose labels would help most.",
    "schema": "Draft a schema from a database or a folder of tables.",
    "prepare": "Store a network so that every command opens it at once.",
    "generate": "Draw a network, or a dated table of orders.",
}


class _WithoutPandas:
    """Where pandas is installed, Arrow imports it unasked, which takes a tenth of a small job."""

    def find_spec(self, name: str, *_where: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("No module named 'pandas'", name=name)


def program() -> int:
    """`main`, in a process of its own. Collecting the objects that imports make would take a fifth of a small job."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the models keep to one, so do not start more
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own reserves a gigabyte, which ulimit counts
    sys.modules["sklearn"] = None  # type: ignore[assignment]  # XGBoost would spend half a second importing it
    if not any(argument.startswith("--spark") for argument in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    # SIGINT too: after a KeyboardInterrupt inside `exec`, even a caught one, `python -m` ends by the signal.
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, or in a background job
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))  # unwinding deletes drafts
    gc.set_threshold(500_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    from cyclopts import App, CycloptsError, Parameter

    from kinwise.cli.usage import explained

    app = App(
        name="kinwise",
        help="Predict the unknown labels in a network, and know how far to trust the result.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    app.register_install_completion_command(help="Install shell completion.")
    for position, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"kinwise.cli.{name}:{name}", name=name, help=summary, sort_key=position)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            app(sys.argv[1:] if arguments is None else arguments, exit_on_error=False, print_error=False)
        print(end="", flush=True)  # a failure to write must come here, not at exit
    except (InputError, CycloptsError) as error:
        print(f"Error: {explained(error)}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("Error: the job does not fit in this machine's memory.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has left
        _discard_output()
        return BROKEN_PIPE
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        _discard_output()
        print(f"Error: Cannot write {error.filename or 'standard output'}: {error.strerror}.", file=sys.stderr)
        return BAD_INPUT
    return 0


def _discard_output() -> None:
    """Without this, flushing standard output at exit would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
