"""Files are outlined first and lowered on demand, and commands are loaded on demand."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from typer.main import get_command

from evalproctor.audit import cache, source
from evalproctor.audit.inventory import take_inventory
from evalproctor.cli import _SUMMARIES, app
from evalproctor.core.paths import relative
from evalproctor.core.policy_file import load_policy
from evalproctor.syntax import ir
from evalproctor.syntax.outline import outline_of
from evalproctor.syntax.python import StatementLowering, parse_python
from evalproctor.syntax.python_outline import outline_python
from evalproctor.syntax.python_tree import parse_tree

SAMPLE = '''
"""import nothing  # no comment"""
from __future__ import annotations
import a.b, c as d  # import e
from . import (f, g as h)

@decorated
class Outer:
    async def method(self):
        from ..i import *
        return f"{self}#"
    class Inner:
        def deep(self): import j

with context:
    def managed(): pass
if flag:
    def conditional(): pass
'''


def test_the_quick_outline_is_that_of_the_lowered_module():
    outline, module = outline_python(SAMPLE), parse_python(SAMPLE)
    assert outline == outline_of(module)
    assert [one.alias for one in outline.imports] == ["a", "d", "f", "h", "*", "j"]
    assert [one.name for one in outline.definitions] == ["Outer", "managed"]
    assert [at[0] for at in module.comments] == [4]


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        "class A:\n\tdef f(self):\n\t\tif x:\n\t\t\ty\n# note\n\t\telse: z\n\t\t\t# last\n\tv = 1\n",
        "class A:\n    def f(a,\n  b):\n        x = [\n1,\n  2]\n        return '''é\nz''' + \\\nx\n",
        "if x:\n    def f[T = int](a): return a; b\n    def g():\n        def h(): yield\n",
    ],
)
def test_deferred_bodies_are_those_of_the_whole_tree(text):
    at_once = StatementLowering(text.encode(), None).block(parse_tree(text.encode()))
    assert parse_python(text).body == at_once


def test_a_body_is_lowered_on_first_use():
    (function,) = parse_python("async def late():\n    return 7\n").body
    assert function.lower_rest
    assert function.body == [ir.Return((2, 4, 2, 12), ir.Const((2, 11, 2, 12), 7))]


def test_taking_the_inventory_lowers_no_ordinary_file(project):
    root = project({"solver.py": SAMPLE, "tests/test_it.py": "import pytest\ndef test_it(): pass\n"})
    files = take_inventory((), load_policy(root), []).files
    assert [file.is_unit_test for file in files] == [False, True]
    assert not any("module" in vars(file) for file in files)


@pytest.mark.parametrize("value", ["-" * 600 + "x", "x" + ".y" * 600, "f(" * 600 + ")" * 600])
def test_a_body_too_deep_to_lower_is_listed_though_nothing_asks_for_it(audit, value):
    outcome = audit({"solver.py": "x = 1\n", "deep.py": f"def unused():\n    return {value}\n"})
    assert any(gap["path"] == "deep.py" and "too deeply" in gap["reason"] for gap in outcome.unchecked)


def test_a_failure_that_the_outline_missed_is_listed(audit, cli, monkeypatch):
    def fail(work):
        raise RecursionError

    monkeypatch.setattr(source, "at_any_depth", fail)
    outcome = audit({"solver.py": "x = 1\n"}, policy='version = 1\n[[forbidden]]\nname = "x"\n')
    assert any(gap["path"] == "solver.py" and "too deeply" in gap["reason"] for gap in outcome.unchecked)
    assert cli("audit", "--format", "json").unchecked == outcome.unchecked


def test_workers_list_each_damaged_file(audit, monkeypatch):
    monkeypatch.setattr(cache, "_BATCH_SIZE", 1)
    files = {f"m{n}.py": "x = 1\n" * n + ("def broken(:\n" if n % 2 else "") for n in range(1, 7)}
    gaps = [gap for gap in audit(files).unchecked if gap["path"] in files]
    assert [gap["path"] for gap in gaps] == ["m1.py", "m3.py", "m5.py"]
    assert "line 6" in gaps[2]["reason"]


def test_relative_paths_are_those_of_the_standard_library():
    names = ["/", "/a", "/a/b", "/a/bc", "/a/b/c.py", "/a/../d", "/d/.e", "x/y", ".", os.getcwd()]
    for path, start in product(map(Path, names), [*map(Path, names), None]):
        assert relative(path, start) == os.path.relpath(path, start or ".")


def test_help_lists_each_command_as_it_describes_itself():
    summaries = {
        name: command.help.partition("\n\n")[0] for name, command in get_command(app).commands.items()
    }
    assert summaries == _SUMMARIES


def test_help_loads_no_command_and_no_heavy_library():
    script = "import sys, evalproctor.cli as cli; cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"rich", "msgspec", "evalproctor.cli.audit"}.isdisjoint(loaded.stdout.split())
