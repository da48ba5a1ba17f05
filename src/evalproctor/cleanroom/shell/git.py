"""What git does to the files, and which files it ignores."""

import posixpath
from collections.abc import Callable

from pathspec import GitIgnoreSpec

from evalproctor.cleanroom.events import Content, Word
from evalproctor.cleanroom.shell import files
from evalproctor.cleanroom.shell.filters import apply_patch, stale
from evalproctor.cleanroom.shell.state import Call
from evalproctor.cleanroom.shell.wrappers import after_options
from evalproctor.cleanroom.workspace import UNSEEN, Workspace, base_name, noted
from evalproctor.core.globs import ignore_spec

_CHANGES = ("add", "rm", "clean", "checkout", "restore", "reset", "stash")
_CLONE_OPTIONS = ("-b", "-o", "-c", "--branch", "--depth", "--filter", "--origin", "--reference")


def ignore_test(workspace: Workspace, root: str) -> Callable[[str], bool]:
    specs: dict[str, GitIgnoreSpec] = {}

    def is_ignored(path: str) -> bool:
        if path in workspace.forced or path in workspace.tracked:
            return False
        folder = path
        while len(folder) > len(root):
            folder = posixpath.dirname(folder)
            if folder not in specs:
                names = (".git/info/exclude", ".gitignore")
                held = [workspace.files.get(f"{folder}/{name}") for name in names]
                specs[folder] = ignore_spec("\n".join(content.text or "" for content in held if content))
            spec = specs[folder]
            if spec and (verdict := spec.check_file(path[len(folder) + 1 :]).include) is not None:
                return verdict
        return False

    return is_ignored


def git(call: Call) -> Content | None:
    words = after_options(call.argv[1:], "-C -c --git-dir --work-tree")
    own = call.texts[: len(call.argv) - len(words) - 1]
    scope = call.shell.scope
    cwd = scope.cwd
    if "-C" in own[:-1]:
        scope.cwd = call.path(own[own.index("-C") + 1])
    try:
        if words:
            argv = [call.shell.word(word.text) for word in words]
            _apply(Call(call.shell, "git", argv, call.stdin, call.place, {}), words[0].text)
    finally:
        scope.cwd = cwd
    return UNSEEN


def _apply(call: Call, action: str) -> None:
    workspace, root = call.workspace, call.world.evidence.task.workspace
    options, operands = call.split(_CLONE_OPTIONS if action in ("clone", "submodule") else ())
    if action == "clone" and operands:
        _clone(call, operands)
    elif action == "submodule" and operands[1:] and operands[0].text == "add":
        _clone(call, operands[1:])
    elif action == "apply":
        apply_patch(call, call.inputs(operands)[0], [])
    elif action == "mv" and len(operands) == 2:
        call.name = "mv"
        files.HANDLERS["mv"](call)
    elif action in _CHANGES and (call.path(".") + "/").startswith(root.rstrip("/") + "/"):
        named = [word.path for word in operands if word.path] or [call.path(".")]
        known = {path: content for each in named for path, content in workspace.under(each).items()}
        call.shell.spend(len(known) // 8)
        _change(call, action, options, known, ignore_test(workspace, root))


def _change(
    call: Call,
    action: str,
    options: dict[str, str],
    known: dict[str, Content],
    is_ignored: Callable[[str], bool],
) -> None:
    workspace = call.workspace
    is_forced = "-f" in options or "--force" in options
    for path, content in known.items():
        if action == "add":
            if is_forced:
                workspace.forced.add(path)
            if not is_ignored(path) and (content.chain or is_forced):
                workspace.tracked[path] = content
        elif action == "rm":
            workspace.tracked.pop(path, None)
            workspace.forced.discard(path)
            if "--cached" not in options:
                workspace.remove(path)
        elif action == "clean":
            is_untracked = path not in workspace.tracked and content.chain
            if is_forced and is_untracked and ("-x" in options or not is_ignored(path)):
                workspace.remove(path)
        elif action == "stash":
            workspace.put(path, stale(content))
        elif "--hard" in options or (action != "reset" and "--staged" not in options and "-b" not in options):
            workspace.put(path, workspace.tracked.get(path) or stale(content))


def _clone(call: Call, operands: list[Word]) -> None:
    url = operands[0].text
    path = call.path(operands[1].text if operands[1:] else base_name(url).removesuffix(".git"))
    if ":" in url and not url.startswith("file:") and "fatal: " not in call.world.turn.output:
        content = noted(Content(kind="downloaded", origin=url), call.place, f"cloned to {path}")
        call.workspace.put_tree(path, content)
