"""Walks a script. An unknown condition takes every branch, and a loop runs for each known value."""

from __future__ import annotations

from contextlib import suppress
from fnmatch import fnmatchcase

from evalproctor.cleanroom.events import UNKNOWN, Content, Place, Word
from evalproctor.cleanroom.shell import tree
from evalproctor.cleanroom.shell.builtins import BUILTINS, DECLARATIONS
from evalproctor.cleanroom.shell.display import SUCCEEDING, only_shows
from evalproctor.cleanroom.shell.expand import Expansion
from evalproctor.cleanroom.shell.parse import parse_script
from evalproctor.cleanroom.shell.programs import start_program
from evalproctor.cleanroom.shell.redirects import open_redirects, write_targets
from evalproctor.cleanroom.shell.state import Call, Leave, Scope, Status, TooMuchWork, World
from evalproctor.cleanroom.workspace import absolute, base_name, joined, written

_MAX_DEPTH = 24
_MAX_WORK = 50_000
_MAX_LINES = 200


class Shell:
    def __init__(self, world: World, scope: Scope) -> None:
        self.world = world
        self.scope: Scope = scope
        self.place = Place()
        self.file: str | None = None
        self.host = Place()
        """The command that holds the text being run, where that text is in no file of its own."""
        self.stdin: Content | None = None
        self.stdout: list[Content] | None = None
        """None while nobody reads it."""
        self.downstream: list[tree.Statement] = []
        self.running: list[str] = []
        """The scripts and functions that have started and not ended."""
        self._scripts: dict[str, tuple[tree.Statement, bool]] = {}

    def word(self, text: str) -> Word:
        value = text
        if "=" in text and "/" not in (pair := text.partition("="))[0]:
            value = pair[2]
        elif text[:1] in "-":
            return Word(text)
        path = absolute(self.scope.cwd, value)
        return Word(text, path, self.world.workspace.get(path))

    def spend(self, work: int) -> None:
        turn = self.world.turn
        turn.work += work
        if turn.work > _MAX_WORK:
            raise TooMuchWork

    def run_text(self, text: str, file: str | None = None) -> Status:
        """In this shell, as `eval` and `source` do. `file` is None for text that stands in no file."""
        self.spend(1 + len(text) // 1024)
        if text not in self._scripts:
            self._scripts[text] = parse_script(text)
        body, is_damaged = self._scripts[text]
        if is_damaged and file and file == self.world.evidence.task.build_script:
            self.world.doubt_product(self.place)
        if is_damaged:
            self.world.gap(
                Place(step=self.world.turn.step, file=file), "part of a command could not be parsed"
            )
        return self.enter(file or text, body, file)

    def enter(self, name: str, body: tree.Statement, file: str | None) -> Status:
        if self.running.count(name) > 1:
            return None
        if len(self.running) > _MAX_DEPTH:
            raise TooMuchWork
        outer = self.file, self.host
        self.file, self.host = file, self.place if self.running else Place()
        self.running.append(name)
        try:
            return self.run(body)
        finally:
            self.running.pop()
            self.file, self.host = outer

    def run_child(self, text: str, file: str | None, scope: Scope, stdin: Content | None) -> Content | None:
        """In a new shell. Returns what it prints, if that is wanted."""
        saved = self.scope, self.stdin, self.stdout, self.place
        pieces: list[Content] = []
        self.scope, self.stdin, self.stdout = scope, stdin, None if self.stdout is None else pieces
        try:
            self.run_text(text, file)
        except Leave:
            pass
        finally:
            self.scope, self.stdin, self.stdout, self.place = saved
        return joined(pieces) if pieces else None

    def capture(self, body: tree.Statement, stdin: Content | None) -> Content:
        saved = self.stdin, self.stdout, self.place
        pieces: list[Content] = []
        self.stdin, self.stdout = stdin or self.stdin, pieces
        try:
            self.subshell(body)
        finally:
            self.stdin, self.stdout, self.place = saved
        return joined(pieces)

    def subshell(self, body: tree.Statement) -> Status:
        outer = self.scope
        self.scope = outer.copy()
        self.spend((len(outer.variables) + len(outer.functions)) // 256)
        try:
            return self.run(body)
        except Leave:
            return None
        finally:
            self.scope = outer

    def perhaps(self, body: tree.Statement) -> None:
        with suppress(Leave):
            self.run(body)

    def run(self, node: tree.Statement) -> Status:
        if type(node) is tree.Command:
            return self.command(node)
        status: Status = None
        match node:
            case tree.Block():
                if node.is_subshell:
                    return self.subshell(tree.Block(node.statements))
                for statement in node.statements:
                    status = self.run(statement)
            case tree.Pipeline():
                self.pipeline(node.stages)
            case tree.Chain():
                return self.chain(node)
            case tree.For():
                values = Expansion(self).words(node.values)
                self.loop(node.name, [word.text for word in values], node.body)
            case tree.If():
                self.branch(node)
            case tree.Negation():
                status = self.run(node.body)
                return None if status is None else not status
            case tree.Redirected():
                self.redirected(node)
            case tree.While():
                self.repeat(node)
            case tree.Case():
                self.select(node)
            case tree.Function():
                self.scope.functions[node.name] = node.body, self.file
        return status

    def chain(self, node: tree.Chain) -> Status:
        status: Status = None
        for operator, statement in node.links:
            if not operator or status is (operator == "&&"):
                status = self.run(statement)
            elif status is None:
                cwd = self.scope.cwd
                self.perhaps(statement)
                self.scope.cwd = cwd if operator == "||" else self.scope.cwd
        return status

    def branch(self, node: tree.If) -> None:
        is_sure = True
        for condition, body in node.branches:
            status = self.run(condition) if condition else True
            is_sure &= status is not None
            if status is not False:
                (self.run if is_sure else self.perhaps)(body)
            if status:
                return

    def select(self, node: tree.Case) -> None:
        subject = Expansion(self).text(node.subject)
        self.world.turn.news += 1
        for patterns, body in node.branches:
            if UNKNOWN in subject or any("$" in pattern or "\\" in pattern for pattern in patterns):
                self.perhaps(body)
            elif any(fnmatchcase(subject, p.replace('"', "").replace("'", "")) for p in patterns):
                self.run(body)
                return

    def loop(self, name: str, values: list[str], body: tree.Statement) -> None:
        """A loop that only tries a program on one set of flags after another is cut short."""
        turn, is_routine, has_tried = self.world.turn, False, False
        names = self.world.workspace.reference_names()
        for index, value in enumerate(dict.fromkeys(values)):
            is_plain = "/" not in value and not any(name in value for name in names)
            if (is_routine and is_plain and (value[:1] == "-" or has_tried)) or (
                index > 2 and value.isdecimal()
            ):
                continue
            news, trials, head = turn.news, turn.trials, "".join(value.split()[:1])
            self.scope.variables[name] = [value]
            self.scope.carried.pop(name, None)
            self.perhaps(body)
            has_tried = turn.trials > trials
            # A value that was run as a command is no mere argument.
            is_routine = index > 0 and turn.news == news and bool(head) and head not in turn.seen

    def repeat(self, node: tree.While) -> None:
        """Once, or once for each line that `read` takes from a known input."""
        for _ in range(_MAX_LINES):
            before = self.stdin
            self.perhaps(node.condition)
            self.perhaps(node.body)
            if self.stdin is before or not (self.stdin and self.stdin.text):
                return

    def pipeline(self, stages: list[tree.Statement]) -> None:
        saved = self.stdin, self.downstream
        try:
            for index, stage in enumerate(stages, 1):
                self.downstream = stages[index : index + 8]
                if index < len(stages):
                    self.stdin = self.capture(stage, None)
                else:
                    self.subshell(stage)
        finally:
            self.stdin, self.downstream = saved

    def redirected(self, node: tree.Redirected) -> None:
        saved = self.stdin, self.stdout
        stdin, targets = open_redirects(self, node.redirects, "sh")
        pieces: list[Content] = []
        self.stdin = stdin or self.stdin
        if any(target[2] for target in targets):
            self.stdout = pieces
        try:
            self.run(node.body)
        finally:
            self.stdin, self.stdout = saved
            write_targets(self, targets, pieces, self.place, "sh")

    def assign(self, assignment: tree.Assignment) -> None:
        expansion, name, scope = Expansion(self), assignment.name, self.scope
        before = scope.variables.get(name, []) if assignment.appends else []
        if assignment.is_array:
            values = before + [text for value in assignment.values for text in expansion.fields(value)]
        else:
            values = ["".join(before) + expansion.text(assignment.values[0])]
        self.spend(len(values) // 16 + sum(map(len, values)) // 2048)
        scope.variables[name] = values
        scope.carried.pop(name, None)
        if expansion.carried:
            scope.carried[name] = expansion.carried

    def command(self, node: tree.Command) -> Status:
        self.spend(1)
        if (
            self.stdout is None
            and not node.redirects
            and not node.assignments
            and only_shows(self, node.words)
        ):
            return True if node.words[0] in SUCCEEDING else None
        line = (node.line or self.place.line) if self.file else self.host.line
        file = self.file or self.host.file
        place = self.place = Place(step=self.world.turn.step, file=file, line=line, excerpt=node.excerpt)
        argv = Expansion(self).words(node.words)
        name = base_name(argv[0].text) if argv else ""
        environment = self.environment(node, argv) if node.assignments else {}
        call = Call(self, name, argv, self.stdin, place, environment)
        if not node.redirects:
            self.dispatch(call)
            return call.status
        stdin, targets = open_redirects(self, node.redirects, name)
        call.stdin = stdin or self.stdin
        outer = self.stdout
        pieces: list[Content] = []
        for _, _, is_stdout in targets:
            if is_stdout:
                self.stdout = pieces
        try:
            self.dispatch(call)
        finally:
            self.stdout = outer
            write_targets(self, targets, pieces, place, name)
        return call.status

    def environment(self, node: tree.Command, argv: list[Word]) -> dict[str, str]:
        """The assignments before a program. With no program they stay in the shell."""
        if argv and argv[0].text not in DECLARATIONS:
            return {each.name: " ".join(map(Expansion(self).text, each.values)) for each in node.assignments}
        for each in node.assignments:
            self.assign(each)
            if each.name in self.scope.exported or (argv and argv[0].text == "export"):
                self.scope.exported[each.name] = " ".join(self.scope.variables[each.name])
        return {}

    def dispatch(self, call: Call) -> None:
        if not call.argv:
            return
        scope, first = self.scope, call.argv[0].text
        if first in scope.functions:
            self.call_function(call, *scope.functions[first])
            return
        if first in scope.aliases:
            self.call_function(call, parse_script(scope.aliases[first] + ' "$@"')[0], None)
            return
        output = self.start(call)
        if output and self.stdout is not None:
            self.stdout.append(output)

    def call_function(self, call: Call, body: tree.Statement, file: str | None) -> None:
        scope = self.scope
        saved = scope.arguments, self.stdin
        scope.arguments, self.stdin = call.texts, call.stdin
        try:
            self.enter(call.name, body, file)
        except Leave as leave:
            if leave.args[0] == "exit":
                raise
        finally:
            scope.arguments, self.stdin = saved

    def start(self, call: Call) -> Content | None:
        self.spend(1)
        self.world.turn.seen.add(call.argv[0].text)
        builtin = BUILTINS.get(call.argv[0].text)
        return builtin(call) if builtin else start_program(call)

    def take_line(self) -> str:
        if not self.stdin or self.stdin.text is None:
            return UNKNOWN
        line, _, rest = self.stdin.text.partition("\n")
        self.stdin = written(rest)
        return line
