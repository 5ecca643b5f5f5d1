"""The docs' `sh` and `python` examples run, and their links and flags are real."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tmpp_scale.cli import tmpp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL = 'tmpp() { "$PYTHON" -m tmpp_scale "$@"; }\n'


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@by_name([page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))])
def test_examples_run(page, tmp_path):
    script = ["import subprocess as _subprocess"]
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        in_bash = f"_subprocess.run(['bash', '-ec', {SHELL + code!r}], check=True)"
        script.append(code if language == "python" else in_bash)
    environment = os.environ | {"PYTHON": sys.executable, "MPLBACKEND": "agg"}
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


@by_name(PAGES)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_command_and_flag_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {f"tmpp {name}" for name in tmpp.commands} | {
        option.opts[0]
        for command in tmpp.commands.values()
        for option in command.params
        if option.opts[0].startswith("-")
    }
    assert sorted(name for name in names if name not in text) == []
