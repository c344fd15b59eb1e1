"""Which files of the crate, or of the Python package, import which.

A name counts for the file that defines it, however often it is re-exported on the way.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]
Graph = dict[Path, dict[Path, str]]
"""For each file, the files that it imports, each with one name that it takes from there."""

NOT_CODE = re.compile(r'//.*|\br(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|\'(?:\\.|[^\'\\])\'')
UNIT_TESTS = re.compile(r"^mod tests \{.*?^\}", re.MULTILINE | re.DOTALL)
USE = re.compile(r"\b(pub(?:\([^)]*\))? )?use ([^;]+);")
PATH = re.compile(r"(?<![\w.])(?<!::)\w+(?:::\w+)*\b(?!:[^:])")


def flatten(tree: str) -> Iterator[tuple[str, Name]]:
    """The names that a `use` binds, each with its path."""
    prefixes: list[Name] = [()]
    for text, alias, end in re.findall(r"([\w:*]*)(?: as (\w+))?\s*([{},;])", f"{tree};"):
        path = (*prefixes[-1], *re.findall(r"\w+", text))
        if end == "{":
            prefixes.append(path)
        elif text:
            path = path[:-1] if text == "self" else path
            yield alias or path[-1], path
        if end == "}":
            prefixes.pop()


class RustFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        code = UNIT_TESTS.sub("", NOT_CODE.sub("", path.read_text()))
        self.bound: dict[str, list[Name]] = defaultdict(list)
        self.used: list[Name] = []
        for is_reexport, tree in USE.findall(code):
            for name, target in flatten(tree):
                self.bound[name].append(target)
                if not is_reexport:
                    self.used.append(target)
        code = re.sub(r"\b(?:mod|fn) \w+", "", USE.sub("", code))
        for text in PATH.findall(code):
            if "::" in text or text in self.bound:
                self.used.append(tuple(text.split("::")))


def rust_graph(source: Path) -> Graph:
    """Tests are left out: nothing imports them."""
    files: dict[Name, RustFile] = {}
    for path in sorted(source.rglob("*.rs")):
        parts = path.relative_to(source).with_suffix("").parts
        if "tests" not in parts:
            files[parts[:-1] if parts[-1] in ("lib", "mod") else parts] = RustFile(path)

    def definers(module: Name, path: Name, is_start: bool = True) -> Iterator[Path]:
        if not path:
            return
        first, rest = path[0], path[1:]
        keywords = {"crate": (), "super": module[:-1], "self": module}
        targets = [target for target in files[module].bound.get(first, []) if target != (first,)]
        if first in keywords:
            yield from definers(keywords[first], rest, False)
        elif (*module, first) in files and (rest or not targets):
            yield from definers((*module, first), rest, False)
        elif targets:
            for target in targets:
                if target[0] != first or (*module, first) in files:
                    yield from definers(module, target + rest)
        elif not is_start:
            yield files[module].path

    return {
        file.path: {
            definer: path[-1]
            for path in reversed(file.used)
            for definer in definers(module, path)
            if definer != file.path
        }
        for module, file in files.items()
    }


def python_graph(package: Path) -> Graph:
    """Imports that only a type checker makes count too."""

    def imports(path: Path) -> Iterator[tuple[Path, ast.alias]]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                yield from ((module, alias) for alias in node.names)

    def file_of(module: Path) -> Path | None:
        candidates = module / "__init__.py", module.with_suffix(".py"), module.with_suffix(".pyi")
        return next((path for path in candidates if path.is_file()), None)

    def definer(module: Path, name: str) -> Path:
        if submodule := file_of(module / name):
            return submodule
        path = file_of(module)
        assert path, module
        for origin, alias in imports(path):
            if (alias.asname or alias.name) == name:
                return definer(origin, alias.name)
        return path

    return {
        path: {definer(module, alias.name): alias.name for module, alias in imports(path)}
        for path in sorted(package.rglob("*.py"))
    }


def circles(graph: Graph) -> list[list[Path]]:
    """Each group of files that all reach each other."""

    def reached(start: Path) -> set[Path]:
        seen: set[Path] = set()
        waiting = [start]
        while waiting:
            new = graph.get(waiting.pop(), {}).keys() - seen
            seen |= new
            waiting += new
        return seen

    reach = {path: reached(path) for path in graph}
    groups = {
        frozenset(other for other in reach[path] if path in reach.get(other, ())) for path in graph
    }
    return sorted(sorted(group) for group in groups if group)


def describe_circles(graph: Graph, root: Path) -> str:
    """Empty if there are none."""
    lines = []
    for group in circles(graph):
        lines.append(f"{len(group)} files import each other:")
        for path in group:
            names = (
                f"{name} ({other.relative_to(root)})"
                for other, name in graph[path].items()
                if other in group
            )
            lines.append(f"  {path.relative_to(root)} takes {', '.join(names)}")
    return "\n".join(lines)
