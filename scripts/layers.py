"""Checks the direction of includes and imports: see docs/architecture.md."""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Graph = dict[str, set[str]]

# What each part may not include. The first prefix that matches a folder decides.
FORBIDDEN = {
    "core": ("proto", "client", "server", "tests", "tensorops", "grpc", "grpcpp", "google"),
    "proto": ("client", "server", "tests"),
    "client/cpp": ("client/shards", "client/files", "client/cli", "server", "tests"),
    "client": ("server", "tests"),
    "server/gateway": ("tests",),
    "server": ("client", "tests"),
}


def is_within(folder: str, part: str) -> bool:
    return f"{folder}/".startswith(f"{part}/")


def include_graph(root: Path) -> Graph:
    """The folders that each folder's files include."""
    graph: Graph = {}
    for part in {prefix.split("/")[0] for prefix in FORBIDDEN}:
        for file in (root / part).rglob("*"):
            if file.suffix in (".h", ".cc"):
                folder = file.parent.relative_to(root).as_posix()
                found = re.findall(r'^#include ["<](.*)/', file.read_text(), re.MULTILINE)
                graph.setdefault(folder, set()).update(set(found) - {folder})
    return graph


def imported_modules(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == 1:
            yield from [node.module] if node.module else (name.name for name in node.names)


def import_graph(package: Path) -> Graph:
    return {file.stem: set(imported_modules(file)) for file in package.glob("*.py")}


def faults(root: Path) -> Iterator[str]:
    includes = include_graph(root)
    for folder, included in sorted(includes.items()):
        forbidden = next(parts for own, parts in FORBIDDEN.items() if is_within(folder, own))
        for other in sorted(included):
            if any(is_within(other, part) for part in forbidden):
                yield f"{folder}/ may not include {other}/"
    for graph in includes, import_graph(root / "client/python/tensorops"):
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield "these need each other in a circle: " + " <- ".join(error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
