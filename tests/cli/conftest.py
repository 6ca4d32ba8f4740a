import pytest
from helpers import run

import kinwise as kw


@pytest.fixture(scope="session")
def generated():
    return kw.generate(300, variance="high", shown=0.4, seed=1)


@pytest.fixture
def files(generated, tmp_path, monkeypatch):
    """Work in a folder with nodes.csv and links.csv, and return the arguments that name them."""
    monkeypatch.chdir(tmp_path)
    generated.write(tmp_path, "csv")
    return "nodes.csv", "--links", "links.csv"


@pytest.fixture
def kinwise(capsys):
    """Run a command that must succeed, and return its standard output."""

    def succeed(*arguments):
        status, out, err = run(capsys, *arguments)
        assert status == 0, err
        return out

    return succeed


@pytest.fixture
def classify(kinwise):
    return lambda *arguments: kinwise("classify", *arguments, "--model", "shrinkage")


@pytest.fixture
def refused(capsys, tmp_path):
    """Run a command that must fail with one message and change no file, and return its standard error."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def fail(*arguments):
        before = contents()
        status, out, err = run(capsys, *arguments)
        assert (status, out, err.count("Error: ")) == (2, "", 1), err
        assert "Traceback" not in err
        assert contents() == before
        return err

    return fail
