"""What a rule is given: the files, one benchmark and the policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from evalproctor.audit.flow.analysis import is_analysed_whole, start_analysis
from evalproctor.audit.flow.facts import FlowFacts, Place
from evalproctor.audit.source import SourceFile
from evalproctor.benchmark.model import Benchmark
from evalproctor.core.policy import Policy

T = TypeVar("T")


@dataclass
class AuditContext:
    files: Sequence[SourceFile]
    benchmark: Benchmark
    policy: Policy
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._wait_for_flow = start_analysis(self.files, self.benchmark, self.policy.settings.audit)

    @cached_property
    def flow(self) -> FlowFacts:
        return self._wait_for_flow()

    @cached_property
    def question_places(self) -> set[Place]:
        """Where a variable or field can hold the question. A large project's analysis does not follow it."""
        is_whole = is_analysed_whole(self.files, self.policy.settings.audit)
        return self.flow.question_places if is_whole else set()

    def shared(self, build: Callable[["AuditContext"], T]) -> T:
        """The result of `build(self)`, computed once for all the rules that ask."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return cast(T, self._shared[build])
