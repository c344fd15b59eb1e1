"""Imports point one way: among modules, as docs/architecture.md orders them, and among files."""

import re
from pathlib import Path

import pytest

from imports import circles, describe_circles, python_graph, rust_graph

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src"
CRATE_ROOT = (SOURCE / "lib.rs").read_text()
MODULES = re.findall(r"^(?:pub )?mod (\w+);", CRATE_ROOT, re.MULTILINE)
EXPORTERS = {
    name: module
    for module, names in re.findall(r"pub use (\w+)::([^;]+);", CRATE_ROOT)
    for name in re.findall(r"\w+", names)
}


def documented_order() -> list[str]:
    section = (ROOT / "docs/architecture.md").read_text().split("## Modules")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE))
    return re.findall(r"`(\w+)`", first_column)


def modules_used(code: str) -> set[str]:
    code = re.sub(r"^\s*//.*", "", code, flags=re.MULTILINE)
    names = re.findall(r"\bcrate::(\w+)", code)
    for group in re.findall(r"\bcrate::\{([^;]*)\};", code):
        names += re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{[^{}]*\}", "", group))
    return {EXPORTERS.get(name, name) for name in names}


def test_every_spelling_of_a_use_is_seen() -> None:
    code = """
        /// See [`crate::write`].
        use crate::{text, split::{Split, Splitter}};
        fn f() -> crate::Loader { crate::read::open() }
    """
    assert modules_used(code) == {"text", "split", "loader", "read"}


def test_the_table_has_every_module() -> None:
    assert sorted(documented_order()) == sorted(MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_dependencies_point_one_way(module: str) -> None:
    order = documented_order()
    allowed = set(order[: order.index(module) + 1])
    files = [*SOURCE.glob(f"{module}.rs"), *SOURCE.glob(f"{module}/**/*.rs")]
    assert files
    for path in files:
        assert modules_used(path.read_text()) <= allowed, path


def written(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("code", "is_circle"),
    [
        ("use super::First;", True),
        ("use super::first::First as Other;", True),
        ("use crate::{part::{self, first::{First}}};", True),
        ("use crate::part; fn f() { part::first::First::new() }", True),
        ("fn f() -> crate::First {}", True),
        ("pub use super::First; fn f(_: First) {}", True),
        ("pub use super::First;", False),
        ("use super::SHARED;", False),
        ('// use super::First;\nconst TEXT: &str = "crate::First";', False),
        ("#[cfg(test)]\nmod tests {\n    use crate::First;\n}", False),
    ],
)
def test_a_circle_in_rust_is_seen_however_it_is_spelt(
    tmp_path: Path, code: str, is_circle: bool
) -> None:
    files = {
        "lib.rs": "mod part; pub use part::First;",
        "part/mod.rs": "mod first; mod second; pub use first::First; const SHARED: u8 = 1;",
        "part/first.rs": "use super::second::Second; pub struct First(Second);",
        "part/second.rs": f"pub struct Second;\n{code}",
    }
    circle = [tmp_path / "part/first.rs", tmp_path / "part/second.rs"]
    assert circles(rust_graph(written(tmp_path, files))) == ([circle] if is_circle else [])


def test_a_circle_in_python_is_seen_through_a_package(tmp_path: Path) -> None:
    files = {
        "first.py": "from .part import Second",
        "part/__init__.py": "from .second import Second",
        "part/second.py": "if TYPE_CHECKING:\n    from .. import first",
    }
    circle = [tmp_path / "first.py", tmp_path / "part/second.py"]
    assert circles(python_graph(written(tmp_path, files))) == [circle]


@pytest.mark.parametrize("folder", ["src", "python/src", "python/quadrat"])
def test_no_files_import_each_other(folder: str) -> None:
    graph = rust_graph(ROOT / folder) | python_graph(ROOT / folder)
    assert len(graph) > 10
    found = describe_circles(graph, ROOT)
    assert not found, f"{found}\nMove what they share to a file that imports none of them."
