"""A user's own function as a ruler. Making one runs the user's file, so only a request for it by name may."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from decimal import Decimal
from numbers import Real
from types import ModuleType

from evalproctor.core.errors import EvalproctorError, PolicyError
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import place_in
from evalproctor.core.spelling import suggest
from evalproctor.rulers.model import Grade, Item

_VERSION = "1"
"""Of the way in which the function is called and its result is read."""
_EXTRAS = ("question", "choices", "labels")


class FunctionRuler:
    def __init__(self, name: str, policy: Policy) -> None:
        self.name = name
        self._place = place_in(policy, "rulers", name, "function")
        self._file, _, self._function_name = policy.settings.rulers[name].function.rpartition(":")
        self._path = policy.root / self._file
        try:
            source = self._path.read_bytes()
        except OSError as error:
            advice = "paths are relative to the policy's folder"
            raise self._fault(f"cannot be read: {error.strerror}", advice) from None
        self._sha256 = hashlib.sha256(source).hexdigest()
        self._function = self._load(source)
        self._extras = self._extras_taken()

    def grade(self, items: Sequence[Item]) -> list[Grade]:
        with self._surroundings():
            return [self._grade(item) for item in items]

    def fingerprint(self) -> dict[str, str]:
        return {
            "kind": "function",
            "name": self.name,
            "version": _VERSION,
            "function": self._function_name,
            "file_sha256": self._sha256,
        }

    def _grade(self, item: Item) -> Grade:
        extras = {"question": item.question, "choices": list(item.choices), "labels": dict(item.labels)}
        try:
            value = self._function(
                item.answer, list(item.golds), **{key: extras[key] for key in self._extras}
            )
        except Exception as error:
            # The error's own words may quote a gold or a secret, and reasons are published.
            return Grade(value=None, reason=f"the function raised {type(error).__name__}")
        return _read(value)

    def _load(self, source: bytes) -> Callable[..., object]:
        """Runs the very bytes that were digested, never a cached compilation of the file."""
        module = ModuleType(f"_evalproctor_ruler_{self._sha256}")
        module.__file__ = str(self._path)
        sys.modules[module.__name__] = module  # Dataclasses look their module up.
        try:
            with self._surroundings():
                exec(compile(source, self._path, "exec"), vars(module))
        except EvalproctorError:
            raise
        except Exception as error:
            raise self._fault(f"failed to load: {type(error).__name__}: {error}") from None
        function: object = getattr(module, self._function_name, None)
        if not callable(function):
            known = [name for name, value in vars(module).items() if inspect.isfunction(value)]
            advice = suggest(self._function_name, known) if known else None
            raise self._fault(f"has no function `{self._function_name}`", advice)
        if inspect.iscoroutinefunction(function):
            raise self._fault(f"defines `{self._function_name}` as `async`", "make it a plain function")
        return function

    def _extras_taken(self) -> list[str]:
        try:
            signature = inspect.signature(self._function)
            extras = [name for name in _EXTRAS if name in signature.parameters]
            signature.bind("", [], **dict.fromkeys(extras))
        except (TypeError, ValueError):
            advice = "it must take `(answer, golds)`, then any of `question`, `choices` and `labels`"
            raise self._fault(f"gives `{self._function_name}` the wrong parameters", advice) from None
        return extras

    @contextmanager
    def _surroundings(self) -> Iterator[None]:
        """It may import its neighbours, and what it prints must not land in the report."""
        folder = str(self._path.parent)
        sys.path.insert(0, folder)
        try:
            with redirect_stdout(sys.stderr):
                yield
        except SystemExit:
            message = f"`{self._file}` tried to end the process"
            advice = "return None for an answer that it cannot grade"
            raise EvalproctorError(message, advice=advice, path=self._place) from None
        finally:
            with suppress(ValueError):
                sys.path.remove(folder)

    def _fault(self, message: str, advice: str | None = None) -> PolicyError:
        return PolicyError(f"`{self._file}` {message}", advice=advice, path=self._place)


def _read(value: object) -> Grade:
    import numpy

    if value is None:
        return Grade(value=None, reason="the function returned None")
    if not isinstance(value, Real | Decimal | numpy.bool_):
        return Grade(value=None, reason=f"the function returned a {type(value).__name__}, not a number")
    with suppress(OverflowError, ValueError):
        if 0 <= (number := float(value)) <= 1:
            return Grade(value=number)
    return Grade(value=None, reason="the function returned a number that is not from 0 to 1")
