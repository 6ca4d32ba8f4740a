"""The manual is true: its examples run, its links lead somewhere, and the names that it uses exist."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import kinwise as kw
from kinwise.cli import COMMANDS, main
from kinwise.models.registry import MODELS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
OPTIONS_OF_OTHER_PROGRAMS = {"--master", "--driver-memory", "--executor-memory", "--conf"}

# One process a page, so that a page relies on no other's imports and leaves no trace.
RUNNER = """
import json, subprocess, sys
namespace = {"__name__": "__main__"}
for language, place, code in json.loads(sys.argv[1]):
    if language == "sh":
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
    else:
        exec(compile(code, place, "exec"), namespace)
"""


def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def examples(page):
    fences = [token for token in tokens(page) if token.type == "fence" and token.info in ("python", "sh")]
    return [(fence.info, f"{page.name}, line {fence.map[0] + 1}", fence.content) for fence in fences]


def code(page):
    """Each line of code, inline or fenced."""
    pieces = [token.content for token in tokens(page) if token.type in ("fence", "code_inline")]
    return [line for piece in pieces for line in piece.replace("\\\n", " ").splitlines()]


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in tokens(page)]
    local = [target.partition("#")[::2] for target in targets if target and "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in local]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def help_of(command):
    with redirect_stdout(io.StringIO()) as text:
        main([command, "--help"])
    return text.getvalue()


@pytest.fixture(scope="module")
def options():
    """Each command's options, as its help lists them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "300")
        return {name: {"--help", *OPTION.findall(help_of(name))} for name in [*COMMANDS, "--install-completion"]}


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
@pytest.mark.slow
@each([page for page in PAGES if examples(page)])
def test_examples_run_from_an_empty_folder(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-c", RUNNER, json.dumps(examples(page))]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@each(PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@each(PAGES)
def test_tables_are_drawn_as_tables(page):
    assert not [token.content for token in tokens(page) if token.type == "inline" and token.content.startswith("| ")]


def test_pages_that_the_code_names_exist():
    source = "".join(
        path.read_text(encoding="utf-8") for folder in ("src", "tests") for path in (ROOT / folder).rglob("*.py")
    )
    assert {ROOT / name for name in re.findall(r"docs/[\w-]+\.md", source)} <= set(PAGES)


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


@each(PAGES)
def test_options_exist(page, options):
    scripts = "".join(path.read_text() for folder in ("benchmarks", "papers") for path in (ROOT / folder).rglob("*.py"))
    anywhere = set().union(*options.values(), OPTIONS_OF_OTHER_PROGRAMS, re.findall(r'"(--[a-z-]+)"', scripts))
    for line in code(page):
        command = re.match(r"(?:time )?kinwise ([a-z]+)", line)
        assert set(OPTION.findall(line)) <= (options[command[1]] if command else anywhere), line


@each(PAGES)
def test_python_names_and_models_exist(page):
    text = "\n".join(code(page))
    assert set(re.findall(r"\bkw\.(\w+)", text)) <= set(dir(kw))
    assert set(re.findall(r"--model ([a-z-]+)", text)) <= {*MODELS, "rdn-ceiling"}


def test_the_reference_is_complete():
    text = "\n".join(code(ROOT / "docs" / "reference.md"))
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"\bkw\.(\w+)", text)) == set(dir(kw))
    assert set(re.findall(r"(?m)^kinwise ([a-z]+)", text)) == set(COMMANDS)
    assert set(re.findall(r"KINWISE_[A-Z_]+", text)) == set(re.findall(r'environ\.get\("(KINWISE_[A-Z_]+)', source))
    assert set(MODELS) <= set(code(ROOT / "docs" / "models.md"))
