"""The errors that users see. Each carries its exit code and, where there is one, the way out."""


class EvalproctorError(Exception):
    """The base of every error that evalproctor raises on purpose."""

    exit_code = 3

    def __init__(self, message: str, *, advice: str | None = None, path: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.advice = advice
        self.path = path

    def __str__(self) -> str:
        text = f"{self.path}: {self.message}" if self.path else self.message
        return f"{text}; {self.advice}" if self.advice else text


class UsageError(EvalproctorError):
    """The arguments are wrong."""

    exit_code = 2


class PolicyError(UsageError):
    """The policy is wrong."""


class InputError(EvalproctorError):
    """A file cannot be read as what it should be, so no verdict can rest on it."""


def reason_of(error: EvalproctorError) -> str:
    """The message and the advice, for a place that gives the path apart."""
    return "; ".join(filter(None, (error.message, error.advice)))
