"""What only a real process shows: pipes, signals, terminals and imports."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import kinwise as kw
from kinwise.cli import COMMANDS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

KINWISE = [sys.executable, "-m", "kinwise"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
LISTENING = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # background jobs ignore it
# Bars wait until work has proved slow, which a test must not depend on.
IMPATIENT = "import sys, kinwise.progress, kinwise.cli; kinwise.progress.PATIENCE_SECONDS = -1; kinwise.cli.main()"


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from kinwise.cli import main
for command in ([], *([name] for name in {list(COMMANDS)})):
    assert main([*command, "--help"]) == 0
print("loaded:", sorted({{"numba", "numpy", "polars", "scipy"}} & set(sys.modules)))
"""
    out = subprocess.run([sys.executable, "-c", script], check=True, **PIPES).stdout
    assert "--time-unit" in out
    assert out.endswith("loaded: []\n")


def test_a_reader_that_leaves_early_causes_no_noise(files, generated):
    lone = pl.DataFrame({"id": range(1000, 20_000)})  # more output than a pipe holds
    pl.concat([generated.nodes, lone], how="diagonal").write_csv("nodes.csv")
    with subprocess.Popen([*KINWISE, "classify", *files, "--model", "shrinkage"], **PIPES) as process:
        assert process.stdout.readline().startswith("id,predicted")
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 141


@pytest.mark.slow
def test_ctrl_c_stops_a_run_that_would_not_end(files):
    Path("out.csv").write_text("earlier")
    endless = ["--model", "rdn", "--set", "sweeps=1000000000", "-o", "out.csv"]
    with subprocess.Popen([*KINWISE, "classify", *files, *endless], **PIPES, **LISTENING) as process:
        try:
            next(line for line in process.stderr if line.startswith("Read "))
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(600) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert Path("out.csv").read_text() == "earlier"


def test_ctrl_c_while_a_dataclass_is_being_made_gives_the_same_status(files):
    Path("interrupted.py").write_text("""
import os, signal, sys, kinwise.cli
os.fsync = lambda descriptor: exec("signal.raise_signal(signal.SIGINT)")
sys.exit(kinwise.cli.program())
""")
    command = [sys.executable, "-m", "interrupted", "classify", *files, "--model", "wvrn", "-o", "out.csv"]
    assert subprocess.run(command, **LISTENING).returncode == 130


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_full_disk_behind_standard_output_is_one_line(files, options):
    with Path("/dev/full").open("w") as full:
        command = [*KINWISE, "classify", *files, "--model", "wvrn", *options]
        buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
        done = subprocess.run(command, env=buffered, **PIPES | {"stdout": full})
    assert done.returncode == 2
    assert done.stderr.endswith("Error: Cannot write standard output: No space left on device.\n")
    assert "Traceback" not in done.stderr


def test_sigterm_leaves_no_draft(files):
    script = """
import os, signal, sys, kinwise.cli
os.fsync = lambda descriptor: signal.raise_signal(signal.SIGTERM)  # the draft is written, and not yet in place
sys.exit(kinwise.cli.program())
"""
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    done = subprocess.run([sys.executable, "-c", script, "classify", *files, "--model", "wvrn", "-o", "out.csv"])
    assert done.returncode == 143
    assert set(Path().iterdir()) == before
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.slow
def test_numba_disable_jit_applies_only_to_the_users_functions(tmp_path):
    script = """
import numba, kinwise as kw
print(kw.classify(kw.generate(120, seed=1).network(), "wvrn").to_polars().write_csv(), end="")
plain = lambda: 0
assert numba.njit(plain) is plain
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}  # nothing is compiled yet
    done = subprocess.run([sys.executable, "-c", script], env=environment, **PIPES)
    assert done.returncode == 0, done.stderr
    assert done.stdout == kw.classify(kw.generate(120, seed=1).network(), "wvrn").to_polars().write_csv()


@pytest.mark.slow
def test_progress_is_drawn_only_on_a_terminal(files):
    arguments = ["classify", *files, "--model", "shrinkage", "-o", "out.csv"]
    screen, terminal = os.openpty()
    environment = {"TERM": "xterm"} | {name: os.environ[name] for name in os.environ if name.startswith("NUMBA")}
    shown = b""
    with subprocess.Popen([sys.executable, "-c", IMPATIENT, *arguments], stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"Weighing the evidence" in shown
    assert b"\x1b[" in shown

    piped = subprocess.run([sys.executable, "-c", IMPATIENT, *arguments], env=environment, **PIPES).stderr
    assert "Predicted" in piped
    assert "\x1b" not in piped
    assert "Weighing" not in piped


@pytest.mark.parametrize(("typed", "offered"), [("cla", "classify"), ("classify --time-u", "--time-unit")])
def test_bash_completion(tmp_path, monkeypatch, kinwise, typed, offered):
    monkeypatch.setenv("HOME", str(tmp_path))
    kinwise("--install-completion", "--shell", "bash", "--output", tmp_path / "completion")
    script = f"""
source {tmp_path}/completion
COMP_WORDS=(kinwise {typed}); COMP_CWORD={len(typed.split())}
$(complete -p kinwise | sed -E 's/.*-F ([^ ]+).*/\\1/'); echo "${{COMPREPLY[@]}}"
"""
    assert subprocess.run(["bash", "-c", script], check=True, **PIPES).stdout.split() == [offered]


@pytest.mark.slow
def test_cached_kernels_run_without_setting_up_the_compiler():
    script = """
import sys, kinwise as kw
kw.classify(kw.generate(300).network(), "wvrn")
print("numba.np.arraymath" in sys.modules)
"""
    said = [subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout for _ in range(2)]
    assert said[1].strip() == b"False"  # the first run may have had to compile
