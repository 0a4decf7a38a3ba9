"""Data flows one way through the package: a lower layer never imports a higher one."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import motivic

PACKAGE = Path(motivic.__file__).parent
LAYERS = [
    "errors arrays text output fetching threads compiled music",
    "reading models",
    "bars melody",
    "song models.harmony.steps layers.harmony",  # a song's key is the one that the harmony model hears
    "batch destinations",
    "models.bar_encoder models.harmony models.theme encoder symchm",
    "layers tunes",
    "notation",
    "report labels",
    "analysis tune_families collection models.harmony.pipeline_harmony models.harmony.open",
    "corpus workbench",
    "evaluation",
    "training hub",
    "cli __main__",
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names.split()}


def imported_names(file):
    """Imports inside functions count too, and a lazy public name stands for its home."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = file.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            module = ".".join(filter(None, [*above, node.module]))
            for alias in node.names:
                lazy = module == "motivic" and motivic._HOMES.get(alias.name)
                yield lazy or f"{module}.{alias.name}"


def layer_of(module):
    return max(
        (name for name in HEIGHTS if f"{module}.".startswith(f"motivic.{name}.")), key=len, default=None
    )


def test_no_layer_imports_a_higher_one():
    files = {
        file: layer_of(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
        for file in PACKAGE.rglob("*.py")
    }
    del files[PACKAGE / "__init__.py"]
    assert set(files.values()) == set(HEIGHTS), "every module needs its place in LAYERS"
    upward = [
        f"{file.relative_to(PACKAGE)} imports {name}"
        for file, layer in files.items()
        for name in imported_names(file)
        if HEIGHTS.get(layer_of(name), 0) > HEIGHTS[layer]
    ]
    assert upward == []


def test_the_modules_of_a_collection_import_in_no_circle():
    def siblings(file):
        return {name.split(".")[2] for name in imported_names(file) if name.startswith("motivic.collection.")}

    graph = {file.stem: siblings(file) for file in PACKAGE.glob("collection/*.py")}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
