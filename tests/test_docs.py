import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)


@pytest.fixture
def in_a_checkout(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_snippets_run(page, in_a_checkout):
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})


@pytest.mark.parametrize("page", ["README.md", "command-line.md", "inference.md"])
def test_commands_run(page, cli, in_a_checkout):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [line[1:] for line in lines if line[0] == "fitline"]
    assert commands
    for command in commands:
        cli(*command)


def test_the_docs_and_the_help_name_the_same_flags(cli):
    helped = "".join(cli(command, "--help").out for command in ("fit", "predict", "score", "show", "update", "compare"))
    written = "".join(PAGES[page].read_text("utf-8") for page in ("command-line.md", "files.md"))
    assert set(re.findall(r"--[a-z][a-z-]+", helped)) - {"--help"} == set(re.findall(r"--[a-z][a-z-]+", written))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / name
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()
