"""The docs' `sh` and `python` examples run, and their links and flags are real."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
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


def undocumented(commands):
    """The commands and flags that no page writes, as whole words, in code or in an example."""
    text = "".join(page.read_text("utf-8") for page in PAGES)
    code = " ; ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    names = {f"tmpp {name}" for name in commands} | {
        option.opts[0] if len(option.opts[0]) == 2 else flag
        for command in commands.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("-")
    }
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", code))


def test_every_command_and_flag_is_documented():
    assert undocumented(tmpp.commands) == []


def test_a_part_of_another_word_documents_nothing():
    options = [click.Option([flag]) for flag in ("-d", "--min", "--time")]
    missing = undocumented({"cou": click.Command("cou", params=options)})
    assert missing == ["--min", "--time", "-d", "tmpp cou"]
