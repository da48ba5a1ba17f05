"""The folder that a run writes to: one process at a time, and nothing overwritten."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalproctor.core.arguments import require_output_folder
from evalproctor.core.errors import EvalproctorError, UsageError
from evalproctor.core.paths import member, relative
from evalproctor.results.run_folder import PROBE_FILE, RUN_FILE, RunRecord, is_run_folder, read_record
from evalproctor.runner.journal import JOURNAL_FILE

ANOTHER_FOLDER = "give --out another folder"


@contextmanager
def claimed(folder: Path, solver_folder: Path) -> Iterator[RunRecord | None]:
    """Locks the folder, and gives the record of the run to resume there, if there is one."""
    name = relative(folder)
    if solver_folder.resolve().is_relative_to(folder.resolve()):
        message = "holds the solver's folder, so it cannot be hidden from the solver"
        raise UsageError(message, advice=ANOTHER_FOLDER, path=name)
    require_output_folder(folder)
    is_new = not os.path.lexists(folder)
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _lock(folder, stack)
        except (BlockingIOError, TimeoutError):
            advice = "wait for it to end; each shard needs a folder of its own"
            raise UsageError("is in use by another run", advice=advice, path=name) from None
        except OSError as error:
            raise EvalproctorError(f"cannot be written: {error.strerror}", path=name) from None
        try:
            yield _earlier_run(folder)
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()  # only if the run never began


def _lock(folder: Path, stack: ExitStack) -> None:
    """Where it can, locks the folder itself: a shard beside this one would count a lock file as code."""
    if sys.platform != "win32":
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            raise
        except OSError:
            pass  # NFS locks only what is open for writing
    from filelock import FileLock

    stack.enter_context(FileLock(member(folder, ".evalproctor-run.lock"), timeout=0))


def _earlier_run(folder: Path) -> RunRecord | None:
    name = relative(folder)
    if not is_run_folder(folder):
        others = sorted(
            one for one in os.listdir(folder) if one != PROBE_FILE and not one.startswith(".evalproctor-")
        )
        if others:
            message = f"holds `{others[0]}`, and no readable {RUN_FILE} of a run to resume"
            raise UsageError(message, advice=ANOTHER_FOLDER, path=name)
        return None
    record, journal = read_record(folder), folder / JOURNAL_FILE
    if record.start.entry.kind != "run":
        raise UsageError("was written by `evalproctor record`", advice=ANOTHER_FOLDER, path=name)
    if journal.is_file() and journal.stat().st_size:
        return record
    if record.rows_sha256 is not None:
        raise UsageError(
            f"has lost its {JOURNAL_FILE}, so it cannot resume", advice=ANOTHER_FOLDER, path=name
        )
    # No case ended, as when the solver could not start, so the mended solver may have the folder.
    return None
