"""Joins the modules in src/ into the two single-file verifiers. With --check, fails if a file is out of date."""

import ast
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
SCRIPTS = {"verify_chain_standalone.py": "journal", "iss_verifier.py": "extract"}
NOTICE = "# Apache-2.0. Python 3.9 or later, standard library only. Made by verify/build.py from verify/src/."


class Script:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.names: dict[str, set[str]] = {}
        self.sections: dict[str, tuple[str, str]] = {}

    def add(self, name: str) -> None:
        """Adds a module, after those that it imports."""
        if name in self.sections:
            return
        source = (FOLDER / "src" / f"{name}.py").read_text(encoding="utf-8")
        module, body_start = ast.parse(source), 0
        for node in module.body:
            if isinstance(node, ast.Import):
                self.modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level:
                self.add(str(node.module))
            elif isinstance(node, ast.ImportFrom):
                self.names.setdefault(str(node.module), set()).update(alias.name for alias in node.names)
            else:
                continue
            body_start = node.end_lineno or 0
        body = "\n".join(source.split("\n")[body_start:]).strip()
        self.sections[name] = (ast.get_docstring(module) or "", body)

    def text(self) -> str:
        *parts, (usage, main) = self.sections.values()
        imports = [f"import {module}" for module in sorted(self.modules)]
        imports += [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(self.names.items())]
        start = f'#!/usr/bin/env python3\n{NOTICE}\n"""{usage}\n"""\n\n' + "\n".join(imports) + "\n\n"
        return start + "\n\n".join(section(*part) for part in [*parts, ("The check itself.", main)])


def section(about: str, body: str) -> str:
    comment = "".join(f"# {line}".rstrip() + "\n" for line in about.split("\n"))
    gap = "\n\n" if body.startswith(("def ", "class ", "@")) else "\n"
    return f"# {'-' * 78}\n{comment}{gap}{body}\n"


def main() -> None:
    for name, module in SCRIPTS.items():
        script, path = Script(), FOLDER / name
        script.add(module)
        if sys.argv[1:] != ["--check"]:
            path.write_text(script.text(), encoding="utf-8")
        elif path.read_text(encoding="utf-8") != script.text():
            sys.exit(f"{name} is out of date: run python verify/build.py")


if __name__ == "__main__":
    main()
