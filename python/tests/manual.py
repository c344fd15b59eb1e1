"""Runs the snippets of a page in order, in the working folder, as a reader would."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from support import PATIENCE, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# Local folders stand in for these, so that no snippet reaches a host.
HOSTS = re.compile(r"s3://(?=bucket/)|https://(?=example\.com/)")


@dataclass
class Snippet:
    language: str
    title: str
    text: str


@dataclass
class Results:
    """The names that a page's Python defined, and what its commands printed."""

    names: dict[str, Any] = field(default_factory=dict)
    printed: str = ""


def snippets(page: Path) -> list[Snippet]:
    text = page.read_text()
    assert "```" not in FENCE.sub("", text), f"{page.name} has a fence that is not understood"
    return [Snippet(*found) for found in FENCE.findall(text)]


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def commands(script: str) -> Iterator[list[str]]:
    for line in script.replace("\\\n", "").splitlines():
        if words := shlex.split(line, comments=True):
            yield words


def local(text: str) -> str:
    text = HOSTS.sub("", text)
    assert "://" not in text, f"only s3://bucket/ and https://example.com/ have stand-ins: {text}"
    return text


def quadrat(*arguments: str) -> str:
    command = [sys.executable, "-m", "quadrat", *map(local, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ended.returncode == 0, f"quadrat {shlex.join(arguments)}: {ended.stderr}"
    return ended.stdout


@cache
def flags() -> dict[str, set[str]]:
    """The flags of each subcommand, by its help."""
    listed = quadrat("--help").split("Commands:\n")[1].split("\n\n")[0]
    return {
        name: set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", quadrat(name, "--help"), re.MULTILINE))
        for name in re.findall(r"^  (\w+)", listed, re.MULTILINE)
        if name != "help"
    }


def check_set_up(words: list[str]) -> None:
    """Commands that build or install cannot run here, but what they name must exist."""
    match [word for word in words if not re.match(r"[A-Z_]+=", word)]:
        case ["make", *targets]:
            rules = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert set(targets) <= set(rules), words
        case ["pip", "install", *packages]:
            for extra in re.findall(r"[\[,](\w+)", " ".join(packages)):
                assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text(), words
        case ["cargo", command, *arguments]:
            usage = subprocess.check_output(["cargo", command, "--help"], text=True).split()
            assert all(word in usage for word in arguments if word.startswith("--")), words
        case ["micromamba", "create", *arguments]:
            assert {"conda-forge", "libgdal", "hdf5", "pkg-config"} <= set(arguments), words
        case ["micromamba", "activate", _]:
            pass
        case [".", script]:
            assert f"ENV_FILE={script}\n" in (ROOT / "scripts/setup.sh").read_text(), words
        case ["python", script, *_] | [script, *_]:
            assert (ROOT / script).is_file(), f"no check is known for {words}"


def run_page(page: Path) -> Results:
    results = Results()
    for snippet in snippets(page):
        match snippet.language:
            case "python":
                exec(compile(local(snippet.text), page, "exec"), results.names)
            case "sh":
                for words in commands(snippet.text):
                    if words[0] == "quadrat":
                        results.printed += quadrat(*words[1:])
                    else:
                        check_set_up(words)
            case "toml":
                Path("quadrat.toml").write_text(local(snippet.text))
                results.printed += quadrat("info", "--config", "quadrat.toml")
            case "csv":
                assert snippet.title, 'name the file, as in ```csv title="crops.csv"'
                Path(snippet.title).write_text(snippet.text)
            case "json":
                json.loads(snippet.text)
            case "rust":
                doctest = f'include_str!("../{page.relative_to(ROOT)}")'
                assert doctest in (ROOT / "src/lib.rs").read_text(), f"src/lib.rs lacks {doctest}"
            case other:
                assert other == "text", f"{page.name}: nothing tests snippets in `{other}`"
    return results
