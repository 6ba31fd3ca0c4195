"""The walls that docs/architecture.md describes."""

import graphlib
import re
import tomllib

from harness import ROOT

CRATES = {path.parent.name: tomllib.loads(path.read_text()) for path in ROOT.glob("crates/*/Cargo.toml")}


def linked(crate):
    """All that a crate depends on, through the project's other crates too."""
    direct = {name.removeprefix("mitr-") for name in CRATES[crate].get("dependencies", {})}
    return direct.union(*map(linked, direct & CRATES.keys() - {crate}))


def imports(source):
    """For each file of a crate, the other files that it names through `crate` or `super`."""
    files = {path.relative_to(source).with_suffix("").parts: path for path in source.rglob("*.rs")}
    modules = {parts[:-1] if parts[-1] in ("mod", "lib") else parts: path for parts, path in files.items()}

    def named(module):
        code = modules[module].read_text().partition("#[cfg(test)]")[0]
        for start, path, group in re.findall(r"\b(crate::|(?:super::)+)([\w:]*)(?:\{([^;]*)\};)?", code):
            base = () if start == "crate::" else module[: -start.count("super")]
            for last in re.findall(r"[\w:]+", group) or [""]:
                parts = (*base, *(path + last).split("::"))
                yield max((known for known in modules if parts[: len(known)] == known), key=len)

    # A module's own file stands above those in its folder.
    return {it: {*named(it), *(child for child in modules if child[:-1] == it)} - {it} for it in modules}


def test_the_nodes_files_import_each_other_in_no_circle():
    graph = imports(ROOT / "crates/node/src")
    assert {("api", "routes"), ("node",)} <= graph["api", "holds"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_replayer_cannot_import_the_state_and_the_client_links_no_solver():
    assert {"state", "z3"} <= linked("engine")
    assert not linked("audit") & {"state", "gate", "engine"}
    assert not linked("adapters") & {"z3", "openraft"}
    assert not linked("state") & {"policy", "z3", "tokio"}


def test_the_architecture_page_has_a_row_for_each_crate():
    table = (ROOT / "docs/architecture.md").read_text().partition("## Crates")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == CRATES.keys()
