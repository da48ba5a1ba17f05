"""Asks git about a checkout, without letting the repository's configuration run anything."""

import os
import subprocess
from pathlib import Path

# `ls-files` would start the file monitor and, in a partial clone, a transport. With both shut off it is safe
# in a checkout that someone else owns, which is usual in a CI container.
_SETTINGS = ("core.fsmonitor=", f"core.hooksPath={os.devnull}", "safe.directory=*")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_SECONDS = 120


def tracked_files(top: Path) -> list[str] | None:
    """Paths relative to the top of a checkout, with `/`. None when git cannot say."""
    listing = ask_git(top, "ls-files", "-z", "--cached")
    return None if listing is None else [os.fsdecode(name) for name in listing.split(b"\0") if name]


def changed_files(top: Path) -> list[str] | None:
    """What is not as the last commit has it, untracked files included. None when git cannot say.

    `status` runs filters. The user's own, such as that of Git LFS, stay; the checkout's are emptied.
    """
    if (listing := ask_git(top, "config", "--list", "--show-scope", "--name-only", "-z")) is None:
        return None
    words = listing.split(b"\0")
    filters = {
        os.fsdecode(key)
        for scope, key in zip(words[::2], words[1::2], strict=False)
        if key.startswith(b"filter.") and scope not in (b"system", b"global")
    }
    if any("=" in key for key in filters):  # `-c` cannot name it.
        return None
    emptied = [word for key in sorted(filters) for word in ("-c", f"{key}=")]
    # A submodule has a configuration of its own.
    options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all")
    status = ask_git(top, *emptied, "status", *options)
    return None if status is None else [os.fsdecode(entry[3:]) for entry in status.split(b"\0") if entry]


def ask_git(top: Path, *arguments: str, feed: bytes = b"") -> bytes | None:
    """Only for commands that list or print objects: `status`, `diff` and `checkout` run filters."""
    command = ["git", "--no-pager", "--no-replace-objects", f"--git-dir={top / '.git'}", f"--work-tree={top}"]
    command += [word for setting in _SETTINGS for word in ("-c", setting)]
    # A git hook exports variables that point at its own repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        answer = subprocess.run(
            [*command, "-C", str(top), *arguments],
            env=environment | _ENVIRONMENT,
            input=feed,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout
