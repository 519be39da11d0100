"""The docs hold: settings load, commands and Python examples run, and links lead somewhere."""

import os
import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from ragvigil.settings import Settings, load_settings
from ragvigil.settings.loading import keys_of
from tests.support import ROOT
from tests.support.commands import cli, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with chdir(folder):
        cli("run", "examples/traces", "--no-prefect")
    return folder


def label_sheet(path):
    sheet = pd.read_csv(path)
    sheet["faithful"] = ["yes" if number % 2 else "no" for number in range(len(sheet))]
    sheet.to_csv(path, index=False)


def test_settings_load(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    for example in examples:
        (tmp_path / "example.toml").write_text(example)
        assert load_settings(tmp_path / "example.toml").model_fields_set


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "sh") or blocks(p, "python")], ids=lambda p: p.name
)
def test_commands_and_examples_run(page, clone, prefect, monkeypatch):
    """Commands that need a bucket or a server of the reader's own stand in `text` blocks."""
    monkeypatch.chdir(clone)
    env = os.environ | prefect | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)
        if not words:
            label_sheet(clone / "labels.csv")  # The one step that is left to the reader.
        elif words[0] == "ragvigil" and (words[1] != "run" or "--no-prefect" in words):
            assert cli(*words[1:]).exit_code == 0, line  # Quicker, with the models loaded.
        else:
            done = shell("sh", "-c", line, env=env)
            assert done.returncode == 0, (line, done.stderr)
    for example in blocks(page, "python"):
        done = shell(sys.executable, "-c", example, env=env)
        assert done.returncode == 0, done.stderr


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = {key.split(".")[-1] for key in keys_of(Settings)}
    assert [name for name in names if not re.search(rf"[`.\[]{name}[`\] .]", manual)] == []
