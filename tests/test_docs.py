"""The manual's examples run, in the order of their page, and print what the page shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import seqmine
from seqmine.cli.app import app
from seqmine.settings import Settings
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.usefixtures("prefect_server")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=page_name)
def test_examples(page, cli):
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("store"))
    names = {}
    for language, example in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(example, page.name, "exec"), names)
            continue
        for command in re.split(r"^\$ ", example.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            line, *shown = command.splitlines()
            program, *arguments = shlex.split(line, comments=True)
            status, out, err = cli(*arguments)
            assert (program, status) == ("seqmine", 0), f"{line}\n{err}"
            assert [text for text in shown if text not in (out + err).splitlines()] == [], f"{line}\n{out}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / Path(target) if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_reference_names_everything():
    commands = [f"`seqmine {name}" for name in app if not name.startswith("-")]
    wanted = [
        *commands,
        *(f"`{name}`" for name in Settings.model_fields),
        *(f"`seqmine.{name}" for name in dir(seqmine)),
    ]
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert len(commands) > 10
    assert [name for name in wanted if name not in reference] == []
