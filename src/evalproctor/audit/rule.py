"""The shape of an audit rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from evalproctor.audit.context import AuditContext
from evalproctor.core.findings import Finding, Unchecked


@dataclass(frozen=True)
class Rule:
    id: str
    """Its page for `explain` is `core/explanations/ID.md`."""
    check: Callable[[AuditContext], Iterable[Finding | Unchecked]]
    needs_dataset: bool = False
    """Whether some or all of it cannot run without a dataset. It is still called."""
    needs_flow: bool = True
    """Whether it may have to wait for the flow analysis of a large project."""
