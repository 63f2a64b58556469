import ast
from pathlib import Path

import blockggm

LAYERS = [
    "exports",
    "errors",
    "progress",
    "numerics",
    "graph",
    "references",
    "steps",
    "findings",
    "data",
    "io",
    "samples",
]
LAYERS += ["solvers", "inference", "selection", "models", "report", "evaluation", "cli", "__main__"]
PACKAGE = Path(blockggm.__file__).parent


def imported_layers(file):
    statements = ast.parse(file.read_text(encoding="utf-8")).body
    # What a package exports lazily is imported only for type checkers.
    run = [each for each in statements if not ast.unparse(each).startswith("if TYPE_CHECKING")]
    for node in ast.walk(ast.Module(run, [])):
        modules = [node.module] if isinstance(node, ast.ImportFrom) else []
        modules += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in modules if name.startswith("blockggm."))


def test_imports_point_down():
    files = list(PACKAGE.rglob("*/*.py")) + list(PACKAGE.glob("[!_]*.py"))
    upward = [
        (str(file), layer)
        for file in files
        for layer in imported_layers(file)
        if LAYERS.index(layer)
        > LAYERS.index(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert len(files) > 50
    assert upward == []


def test_every_public_name_loads():
    for name in blockggm.__all__:
        assert getattr(blockggm, name).__name__ == name
