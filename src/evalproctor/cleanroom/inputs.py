"""Finds the trajectories and submissions that paths hold, by their content."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from evalproctor.cleanroom import packing
from evalproctor.cleanroom.readers.atif import referred_files
from evalproctor.cleanroom.readers.claude_code import parent_file
from evalproctor.cleanroom.readers.instances import instance_of, named_instance
from evalproctor.cleanroom.readers.openhands import event_files
from evalproctor.cleanroom.readers.records import head_of
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import UsageError

Kind = Literal["trajectory", "submission"]
_BUILD_SCRIPT = "compile.sh"
_MANIFESTS = frozenset(
    {
        "Makefile",
        "CMakeLists.txt",
        "Cargo.toml",
        "go.mod",
        "package.json",
        "pyproject.toml",
        "setup.py",
        "meson.build",
    }
)
_CODE = re.compile(r"\.(?:py|sh|c|h|cc|cpp|cxx|hpp|go|rs|[cm]?js|ts|java|rb|pl|lua|hs|zig)$")
_NEVER_RUNS = re.compile(
    rf"{_CODE.pattern}|\.(?:md|rst|html|png|jpg|svg|diff|patch|pred|cast|pane|ya?ml|toml)$"
)
_RESULTS = re.compile(r"(?:^|\.)(?:result|config|eval|report|preds|metadata|lock|ctrf)\.json$")
_TRAJECTORY_NAME = re.compile(
    r"(?:(?:^|[._-])traj(?:ectory)?(?:\.jsonl?)?|\.eval|^rollout-.*\.jsonl|^output\.jsonl)(?:\.(?:gz|zst|xz|bz2))?$"
)
_ARCHIVE_NAME = re.compile(r"\.(?:tar(?:\.\w+)?|tgz|tbz2?|txz|zip)$")
_MARKS = re.compile(
    rb'"(?:(?:trajectory_format|mini_version|instance_template|tool_calls|tool_call_id|sessionId|isSidechain|step_id'
    rb'|parent_tool_use_id|claude_code_version|record_type|task_version|task_args|test_result)"\s*:'
    rb'|schema_version"\s*:\s*"ATIF'
    rb'|type"\s*:\s*"(?:tool_use|function_call|thread\.started|item\.\w+|session_meta|response_item|exec_command_begin)"'
    rb'|kind"\s*:\s*"(?:Action|SystemPrompt)Event"|(?:trajectory|history)"\s*:\s*\[\s*[\[{]'
    rb'|action"\s*:\s*"(?:run|message|system|change_agent_state)")|<returncode>'
)
_CHAT = re.compile(rb'"role"\s*:\s*"(?:system|user|assistant)"')
_JSON_LINE = re.compile(rb"^\s{0,8}[\[{]", re.M)
_NOT_SEARCHED = frozenset({".git", ".venv", "node_modules", "__pycache__"})
_FIXTURES = frozenset({"test", "tests", "testdata", "fixtures", "examples", "vendor", "target"})
_TREE_NAMES = ("submission", "workspace")
_DEEPEST = 40


class Input(NamedTuple):
    path: Path
    kind: Kind
    instance: str | None = None


def find_inputs(paths: Sequence[Path]) -> Iterator[Input]:
    """Lazily, in the order of the paths and then of names. A file named outright is never left out."""
    require_present(*paths)
    for path in paths:
        if not path.is_dir() and not path.is_file():
            raise UsageError("is a pipe or a device", advice="save it to a file first", path=str(path))
    named = {Path(os.path.abspath(path)): path for path in paths}
    for absolute, path in named.items():
        if path.is_dir():
            yield from _named_folder(path)
        elif parent_file(absolute) not in named:
            yield _input(path, _kind(path) or "trajectory")


def runs_under(folder: Path, *, among_code: bool) -> Iterator[Input]:
    """What lies in a folder that is not itself an agent's work."""
    return _runs_in(folder, 0, among_code=among_code, in_project=False)


def _input(path: Path, kind: Kind) -> Input:
    return Input(path, kind, instance_of(path))


def _named_folder(folder: Path) -> Iterator[Input]:
    files, folders = _listed(folder)
    names = {file.name for file in files}
    is_project = _BUILD_SCRIPT in names or not _MANIFESTS.isdisjoint(names)
    has_code = is_project or any(map(_CODE.search, names)) or folder / "src" in folders
    if is_project:
        yield _input(folder, "submission")
    found = False
    for each in _runs_in(folder, 0, among_code=has_code, in_project=is_project):
        found = True
        yield each
    if not found and not is_project:
        is_tree = (
            has_code or _has_code(folder) or not any(name.endswith((".json", ".jsonl")) for name in names)
        )
        if is_tree:
            yield _input(folder, "submission")
        else:  # Nothing here is known, and that must not pass as a tree with no code.
            yield from (_input(file, "trajectory") for file in files if file.suffix in (".json", ".jsonl"))


def _runs_in(folder: Path, depth: int, *, among_code: bool, in_project: bool) -> Iterator[Input]:
    files, folders = _listed(folder)
    if events := event_files(folder):
        yield _input(events[0], "trajectory")
        return
    runs = {file: kind for file in files if (kind := _kind_in_folder(file, among_code))}
    if (folder / "trajectory.json") in runs and folder.name == "agent":
        # A Harbor trial keeps the agent's own logs of the same run. They add to it only by their sub-agents.
        if any(folder.glob("sessions/projects/*/*/subagents")):
            runs, folders = {}, [folder / "sessions" / "projects"]
        else:
            runs, folders = (
                {file: kind for file, kind in runs.items() if file.name.startswith("trajectory")},
                [],
            )
    parts = _atif_parts([file for file in runs if file.name.startswith("trajectory")])
    for file, kind in runs.items():
        if file not in parts and parent_file(file) is None:
            yield _input(file, kind)
    for child in folders:
        if among_code and child.name in _FIXTURES:
            continue
        is_tree = not in_project and _is_tree(child)
        if is_tree or depth == _DEEPEST:
            yield _input(child, "submission")
        if depth < _DEEPEST:
            yield from _runs_in(
                child, depth + 1, among_code=among_code or is_tree, in_project=in_project or is_tree
            )


def _atif_parts(files: list[Path]) -> set[Path]:
    """The files that `trajectory.json` reads as its own parts."""
    main = next((file for file in files if file.name == "trajectory.json"), None)
    parts: set[Path] = set()
    pending = [main] if main and len(files) > 1 else []
    while pending:
        found = {file for file in referred_files(pending.pop()) if file != main} - parts
        parts |= found
        pending += found
    return parts


def _is_tree(folder: Path) -> bool:
    """Whether a folder that lies among runs is a submission. Scripts in a grader's logs make none."""
    if os.path.isfile(folder / _BUILD_SCRIPT):
        return True
    if folder.name in _TREE_NAMES:
        return _has_code(folder)
    if not named_instance(folder.name):
        return False
    files, folders = _listed(folder)
    names = {file.name for file in files}
    has_sources = (
        any(_CODE.search(name) and not name.endswith(".sh") for name in names) or folder / "src" in folders
    )
    return has_sources or not _MANIFESTS.isdisjoint(names)


def _has_code(folder: Path) -> bool:
    return any(_CODE.search(name) for _, _, names in os.walk(folder) for name in names)


def _listed(folder: Path) -> tuple[list[Path], list[Path]]:
    """Links to folders are not entered. A folder that cannot be listed is given as a file, to be reported."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return [folder], []
    files = [
        folder / each.name for each in entries if os.path.isfile(each) and not each.name.startswith("._")
    ]
    folders = (each.name for each in entries if each.is_dir(follow_symlinks=False))
    return files, [folder / name for name in folders if name not in _NOT_SEARCHED]


def _kind_in_folder(file: Path, among_code: bool) -> Kind | None:
    name = file.name
    if _TRAJECTORY_NAME.search(name):
        return "trajectory"
    if _NEVER_RUNS.search(name) or _RESULTS.search(name):
        return None
    if not os.access(file, os.R_OK):
        return "trajectory"
    kind = _kind(file, among_code)
    if kind == "submission" and among_code and not (name.startswith("submission") or named_instance(name)):
        return None
    is_in_trajectories = file.parent.name in ("trajs", "trajectories") and named_instance(name)
    return kind or ("trajectory" if is_in_trajectories else None)


def _kind(file: Path, among_code: bool = False) -> Kind | None:
    head = head_of(file)
    if packing.is_zip(head):
        from evalproctor.results.readers.inspect_ai.archive import is_log_archive

        return "trajectory" if is_log_archive(file) else "submission"
    if packing.is_tar(head):
        return "submission"
    if _JSON_LINE.search(head) and (_MARKS.search(head) or (not among_code and _CHAT.search(head))):
        return "trajectory"
    return "submission" if _ARCHIVE_NAME.search(file.name) else None
