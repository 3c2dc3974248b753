"""What can be checked of the docs without running them: links, command lines and site files."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from edge.cli.app import build_app
from edge.config.site import SiteSettings, load_site

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()]


@each_page
def test_commands_and_their_options_exist(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for words in (shlex.split(line, comments=True) for line in lines if line.startswith("radaredge ")):
        command, rest = typer.main.get_command(build_app()), words[1:]
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word.partition("=")[0] for word in rest if re.match(r"--?[a-z]{2}|-[a-z]$", word)} <= known, (
            words
        )


@each_page
def test_site_files_load(page, tmp_path):
    for text in blocks(page, "yaml"):
        if text.partition(":")[0] in SiteSettings.model_fields:
            (tmp_path / "site.yaml").write_text(text)
            assert load_site(tmp_path / "site.yaml").model_fields_set
