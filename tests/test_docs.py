"""The manual's examples run, its links lead somewhere, and it names every option."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main
from helpers import CARAVAN, SAMPLES, run

from chatcompact.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
EXAMPLES = sorted(set(re.findall(r"(?m)(?:^ *(?:\$ )?|\| `)chatcompact ((?!serve)[a-z]+ [^`\n#]+)", MANUAL)))


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_chats")
    shutil.copytree(ROOT / "benchmarks" / "stories", tmp_path / "benchmarks" / "stories")
    shutil.copy(CARAVAN, tmp_path / "chat.jsonl")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("example", [each for each in EXAMPLES if re.search(r"jsonl|sample_chats|^cache", each)])
def test_a_command_in_the_manual_runs(checkout, model, example):
    arguments = shlex.split(example) + (["--base-url", model.url] if "--model" in example else [])
    if "forget" in arguments:
        run("compact", "chat.jsonl")
    result = run(*arguments, env={"VISUAL": "true"})
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("source", re.findall(r"```python\n(from chatcompact.*?)```", MANUAL, re.DOTALL))
def test_python_in_the_manual_runs(checkout, source):
    names = {}
    exec(source, names)
    assert 0 < names["prompt"].tokens < names["prompt"].chat_tokens


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_output_in_the_readme_is_real(checkout, name):
    for command, pasted in re.findall(r"```console\n\$ chatcompact (.*?)\n(.*?)```", PAGES[ROOT / name], re.S):
        output = run(*shlex.split(command)).stdout
        assert [piece for piece in map(str.strip, re.split(r"\n|…", pasted)) if piece not in output] == []


def options_of(command):
    yield from (flag for option in command.params for flag in option.opts if flag.startswith("--"))
    for each in getattr(command, "commands", {}).values():
        yield from options_of(each)


def test_every_option_is_in_the_manual():
    assert {flag for flag in options_of(typer.main.get_command(app)) if flag not in MANUAL} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / name) if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
