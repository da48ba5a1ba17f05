"""Skimming gives the outline and the code that parsing gives."""

from pathlib import Path

import pytest

import evalproctor
from evalproctor.syntax import ir
from evalproctor.syntax.python import parse_python
from evalproctor.syntax.python_outline import outline_python
from evalproctor.syntax.python_skeleton import parse_skeleton
from evalproctor.syntax.python_skim import skim_python

AWKWARD = '''
import os, json as j; import a.b
from . import (one,  # import two
    three as four)
try: from ..up.there import *
except ImportError: pass
TEXT = """
def not_a_function():
    import nothing
"""
@decorate(
    "x",
)
async def first(
a, b="):",
):
    total = [
1, 2]
    value = 1 + \\
2
    return total  # done
class Outer(Base,
            Other):
    """def not_a_method(): é"""
    class Inner:
        def deep(self):
            one = 1
            two = 2
            return one + two
    def short(self): return 1
    @property
    def last(self):
        import late
        found = late.value
        return found
if TEXT:
    def hidden():
        pass
'''
OWN_FILES = sorted(Path(evalproctor.__file__).parent.glob("syntax/*.py"))


def shape(module):
    return [
        (type(node), node.at[:3], getattr(node, "name", None), ir.text_of(node))
        for node in list(ir.walk(module))[1:]
    ]


@pytest.mark.parametrize("file", [None, *OWN_FILES], ids=lambda file: file.name if file else "awkward")
def test_the_result_is_that_of_parsing(file):
    text = file.read_text(encoding="utf-8") if file else AWKWARD
    skimmed, parsed, damage = skim_python(text), outline_python(text), []
    assert (skimmed.imports, skimmed.definitions) == (parsed.imports, parsed.definitions)
    assert shape(parse_skeleton(text, skimmed.definitions, damage.append)) == shape(parse_python(text))
    assert damage == []


@pytest.mark.parametrize(
    "text",
    [
        *("def f(:\n    pass\n", "x = 'open\n", "class A:\n\tdef f(self): pass\n", "from a \\\n import b\n"),
        *("def\tf(): pass\n", "class A:\n  async \\\n  def f(): pass\n", "from a .b import c\n"),
        pytest.param("import a;" * 100_000, id="one endless line"),
    ],
)
def test_what_is_unclear_is_left_to_the_parser(text):
    assert skim_python(text) is None
