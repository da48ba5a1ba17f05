"""What the flow analysis tells the rules."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evalproctor.audit.source import SourceFile
from evalproctor.core.findings import TraceStep, Unchecked
from evalproctor.syntax import ir

FieldKind = Literal["identity", "label", "gold"]

Influence = Literal["value", "test", "list", "lookup", "verdict"]
"""How a field acts: as itself, through a test, through membership in a list that the author wrote,
as the key of a table that the author wrote, or through a comparison with the model's answer."""

SinkKind = Literal["model-input", "model-call", "retrieval", "prediction", "rewrite", "code", "skip"]
"""What it reaches: a model's input, whether a model is called, a search or its index, the prediction,
a change to the model's answer, the choice of code to load, or whether a case is run at all."""


class Place(NamedTuple):
    file: SourceFile
    at: ir.Span


@dataclass(frozen=True)
class Flow:
    """A privileged field that reaches or steers an answer."""

    kind: FieldKind
    field: str
    influence: Influence
    sink: SinkKind
    cause: Place
    """Where the fault is best mended: the test, the lookup or the read."""
    trace: tuple[TraceStep, ...]
    sure: bool
    """False when a step on the way was a guess."""
    optional: bool
    """True when it needs an option that is off by default."""


@dataclass
class FlowFacts:
    flows: list[Flow] = field(default_factory=list)
    sources: int = 0
    sinks: int = 0
    unchecked: list[Unchecked] = field(default_factory=list)
    question_places: set[Place] = field(default_factory=set)
    reply_places: set[Place] = field(default_factory=set)
    replies_near: Callable[[Place], set[Place]] = lambda _: set()
    """Analyses the code around a place, for a program that was not analysed whole."""

    def holds_reply(self, file: SourceFile, expr: ir.Expr) -> bool:
        """Whether an expression can hold a model's reply, a judge's included."""
        place = Place(file, expr.at)
        return place in self.reply_places or place in self.replies_near(place)
