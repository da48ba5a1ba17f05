"""Keeps the interpreter near the values that matter, and notes where those lead out of its sight."""

import re

from evalproctor.audit.flow import values
from evalproctor.audit.flow.framework_data import Shape
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Bound, Frame
from evalproctor.audit.flow.taints import GUESSED, Taint, Taints
from evalproctor.audit.flow.text import PLACEHOLDER
from evalproctor.audit.flow.values import Value
from evalproctor.audit.flow.vocabulary import Vocabulary
from evalproctor.syntax import ir

NEAR = 3
"""How many calls deep code that holds a taint looks for what its other calls return."""
FAR = 16
"""The same for a call that a decision steers, since a model may be asked anywhere below it."""

_LOADS = re.compile(r"(?:^|[ _])(?:loads?|read|stream_jsonl)(?:[ _A-Z]|$)|Reader|jsonlines")
_OF_A_CASE = values.RECORD | values.DATASET | values.GOLD_PARENT


def may_load(scope: Scope) -> bool:
    """Whether, by the names that it uses, it may read a data file."""
    return any(_LOADS.search(" ".join(member.mentions)) for member in scope.members())


def is_sure(held: Taints) -> bool:
    """A guess can only give a warning, so it is followed a short way and no further."""
    return any(not taint.flags & GUESSED for taint in held)


def _functions_in(value: Value) -> list[Scope]:
    refs = (*value.refs, *(value.item.refs if value.item else ()))
    called = (ref.function if isinstance(ref, Bound) else ref for ref in refs)
    return [ref for ref in called if isinstance(ref, Scope) and isinstance(ref.node, ir.Function)]


def _came_through(taint: Taint, functions: list[Scope]) -> bool:
    """What a callback returns concerns whoever passed it, and not the helper's other callers."""
    return any(
        step.place.file is function.file and function.node.at[0] <= step.place.at[0] <= function.node.at[2]
        for function in functions
        for step in taint.trail.steps()
    )


class Focus:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.keys = frozenset((*vocabulary.fields, *vocabulary.gold_parents))
        self.units: dict[Scope, None] = {}
        """What is run whether or not anything calls it."""
        self.handlers: dict[Scope, None] = {}
        """Units that came by a taint other than through their arguments."""
        self.watched: dict[Scope, None] = {}
        """Units in which it matters what every call returns: a model, its reply, a setting."""
        self.producers: dict[Scope, bool] = {}
        """Functions that give their callers something that matters, and whether that is a taint."""
        self.work = 0
        """How many bodies have been run."""
        self._texts: dict[str, bool] = {}

    def names_a_key(self, text: str) -> bool:
        """Whether a literal reads a field when it is used as a key, or filled in as a template."""
        if (found := self._texts.get(text)) is None:
            named = (first or second for first, second in PLACEHOLDER.findall(text))
            found = self._texts[text] = text in self.keys or not self.keys.isdisjoint(named)
        return found

    def matters(self, value: Value) -> bool:
        """Whether it holds a taint, a case, or the key to one."""
        if is_sure(value.all_taints) or value.all_marks & _OF_A_CASE:
            return True
        if isinstance(value.const, str):
            return self.names_a_key(value.const)
        for ref in value.refs:
            if isinstance(ref, Shape) and ref.fields("identity", "label", "gold", "case"):
                return True
            if isinstance(ref, Bound) and any(map(self.matters, (*ref.args, *dict(ref.keywords).values()))):
                return True
        if not value.all_marks & values.AUTHORED:
            return False
        return any(self.matters(child) for _, child in value.fields) or bool(
            value.item and self.matters(value.item)
        )

    def slack_of_root(self, scope: Scope) -> int:
        return NEAR if scope.unit in self.watched else 0

    def slack(self, function: Scope, params: dict[str, Value], caller: Frame) -> int:
        """How much further a call may stray. Below zero, it is not followed."""
        if is_sure(caller.control):
            return FAR
        left = caller.summary.slack - 1
        if function.unit in self.watched or any(is_sure(value.all_taints) for value in params.values()):
            return max(left, NEAR)
        if function.unit in self.units or any(map(self.matters, params.values())):
            return max(left, 0)
        if left < 0 and caller.scope.unit in self.units:
            is_loader = _LOADS.search(function.name)
            return 1 if is_loader else 0 if function.name == "__init__" or may_load(function) else left
        return left

    def observe(self, frame: Frame, params: dict[str, Value] | None) -> None:
        summary = frame.summary
        given = list((params or {}).values())
        given_origins = {taint.origin for value in given for taint in value.all_taints}
        callbacks = [function for value in given for function in _functions_in(value)]
        given_marks = 0
        for value in given:
            given_marks |= value.all_marks

        def is_new(value: Value, marks: int) -> bool:
            return bool(value.all_marks & marks & ~given_marks) or any(
                taint.origin not in given_origins and not _came_through(taint, callbacks)
                for taint in value.all_taints
                if not taint.flags & GUESSED or taint.origin.file is frame.scope.file
            )

        returned = [*filter(None, [summary.result]), *summary.changed_params.values()]
        is_given_any = any(map(self.matters, given))
        if any(is_new(value, _OF_A_CASE) or (not is_given_any and self.matters(value)) for value in returned):
            is_tainted = any(is_new(value, 0) for value in returned)
            self.producers[frame.scope.unit] = is_tainted or self.producers.get(frame.scope.unit, False)
        held = [*returned, *frame.variables.values()]
        has_taint = is_sure(
            tuple(hit.taint for hit in summary.hits if hit.taint.origin not in given_origins)
        ) or any(is_new(value, 0) for value in held)
        if has_taint or frame.has_read_a_source:
            self.watched[frame.scope.unit] = self.handlers[frame.scope.unit] = None
