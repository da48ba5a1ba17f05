"""Reads shell scripts in the order that they run."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from evalproctor.audit.source import SourceFile
from evalproctor.audit.switches import commands
from evalproctor.audit.switches.commands import Word
from evalproctor.audit.switches.dotenv import load_dotenv
from evalproctor.audit.switches.environment import merge
from evalproctor.audit.switches.model import Reading, Search
from evalproctor.audit.switches.shell_commands import CommandRunner
from evalproctor.audit.switches.shell_words import default_in, expand
from evalproctor.audit.switches.values import UNKNOWN, UNSET, Values, defaulted, either
from evalproctor.core.errors import InputError
from evalproctor.syntax.shell import parse_shell, text_of

_MOST_DOCUMENTS = 100
_READ_LATER = re.compile(r"(GITHUB_ENV|BASH_ENV|\.env(\.\w+)?|\.sh|rc|profile|/environment)\W*$")


def read_shell(file: SourceFile, search: Search) -> Reading:
    shell = Shell(file, search)
    shell.run_file(file)
    shell.read_uncalled_functions()
    return shell.finish()


class Shell(CommandRunner):
    def __init__(self, file: SourceFile, search: Search) -> None:
        super().__init__(file, search)
        self.for_later_steps: Values | None = None
        """What was written for the switch to the file that a CI job's next steps load."""
        self._lines: Sequence[int] = (1,)
        self._functions: dict[str, tuple[Node, SourceFile, Sequence[int]]] = {}
        self._called: set[str] = set()
        self._calling: list[str] = []

    def run_file(self, file: SourceFile) -> None:
        self.run(file.text, range(1, len(file.lines) + 1))

    def run(self, text: str, lines: Sequence[int]) -> None:
        # From each `<<`, the grammar reads on to the end of the line.
        if any(line.count("<<") > _MOST_DOCUMENTS for line in text.split("\n")):
            raise InputError(f"a line has over {_MOST_DOCUMENTS} `<<`")
        root = parse_shell(text)
        outer, self._lines = self._lines, lines
        if root.has_error and self.name in text:
            self.reading.damaged_line = self._line(next((n for n in root.children if n.has_error), root))
        self._visit(root)
        self._lines = outer

    def read_uncalled_functions(self) -> None:
        for name in list(self._functions):
            if name not in self._called:
                with self.child(launches=False):
                    self._call(name, [], 1)

    def _line(self, node: Node) -> int:
        return self._lines[min(node.start_point[0], len(self._lines) - 1)]

    def _expand(self, node: Node | None) -> Values:
        return expand(node, self.env.lookup)

    def _visit(self, node: Node) -> None:
        self.step()
        match node.type:
            case "variable_assignment":
                self._assignment(node)
            case "declaration_command":
                self._declaration(node)
            case "unset_command":
                if self.name in text_of(node).split():
                    self.env.assign(self.name, (UNSET,), export=True)
                    self.env.is_exported = False
            case "command":
                self._command(node)
            case "expansion":
                self._expansion(node)
            case "redirected_statement":
                self._redirected(node)
            case "function_definition":
                if body := node.child_by_field_name("body"):
                    self._functions[text_of(node.child_by_field_name("name"))] = body, self.file, self._lines
            case "if_statement" | "case_statement" | "list":
                self._branches(node)
            case "for_statement":
                values = either(*map(self._expand, node.children_by_field_name("value"))) or (UNKNOWN,)
                self.assign(text_of(node.child_by_field_name("variable")), values, self._line(node))
                self._visit_all(node.children_by_field_name("body"))
            case "subshell" | "command_substitution":
                with self.child():
                    self._visit_all(node.named_children)
            case "comment":
                if text_of(node).startswith("#SBATCH"):
                    with self.child(launches=False):
                        self.run(f"sbatch {text_of(node).removeprefix('#SBATCH')}", [self._line(node)])
            case _:
                self._visit_all(node.named_children)

    def _visit_all(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self._visit(node)

    def _branches(self, node: Node) -> None:
        parts = node.named_children
        if node.type == "list":
            self._visit_all(parts[:1])
            # After `cd dir &&` or `[ -f file ] &&` the rest is meant to run; after other tests it may not.
            is_test = re.match(r"(\[+|test)\s(?!\s*-[fer]\s)", text_of(node))
            if node.children[1].type == "&&" and not is_test:
                self._visit_all(parts[1:])
                return
            arms = [parts[1:], []]
        elif node.type == "case_statement":
            self._visit_all(node.children_by_field_name("value"))
            arms = [[part] for part in parts if part.type == "case_item"]
            arms += [] if any(text_of(arm[0]).startswith("*") for arm in arms) else [[]]
        else:
            arms = [[part] for part in parts if part.type.endswith("_clause")]
            has_else = parts[-1].type == "else_clause"
            arms.insert(0, [part for part in parts if not part.type.endswith("_clause")])
            arms += [] if has_else or re.match(r"if\s+\[+\s+-[fer]\s", text_of(node)) else [[]]
        before, outcomes = self.env, []
        for arm in arms:
            self.env = before.copy()
            self._visit_all(arm)
            outcomes.append(self.env)
        self.env = merge(outcomes)

    def _assignment(self, node: Node, *, export: bool = False) -> None:
        value = node.child_by_field_name("value")
        self._visit_all([value] if value else [])
        values = self._expand(value)
        name = text_of(node.child_by_field_name("name"))
        if value and value.type == "array" and name != self.name:
            # Options gathered in an array are nearly always passed to a command.
            words = [Word(self._expand(item), self._line(item)) for item in value.named_children]
            for word in commands.passed_values([Word(("array",), 0), *words], self.name):
                self.record(word.line, word.values)
        self.assign(name, values, self._line(node), export=export)

    def _declaration(self, node: Node) -> None:
        flags = "".join(text for part in node.named_children if (text := text_of(part)).startswith("-"))
        export = "x" in flags or (node.children[0].type == "export" and "n" not in flags)
        for part in node.named_children:
            if part.type == "variable_assignment":
                self._assignment(part, export=export)
            elif text_of(part) == self.name and export:
                self.env.assign(self.name, self.env.lookup(self.name), export=True)
            elif text_of(part) == self.name and "n" in flags:
                self.env.passed_on, self.env.is_exported = (UNSET,), False
            elif part.type == "command_substitution":
                self._load_listed_files(part)
            elif values := Word(self._expand(part), 0).after(f"{self.name}="):
                self.assign(self.name, values, self._line(part), export=export)

    def _load_listed_files(self, node: Node) -> None:
        """`export $(grep -v '^#' .env | xargs)` and its kin."""
        for path in re.findall(r"[\w./-]*\.env\b[\w.]*", text_of(node)):
            for file in self.included(path, self._line(node)):
                load_dotenv(self, file.text)

    def _expansion(self, node: Node) -> None:
        if default := default_in(node, self.env.lookup):
            name, operator, values = default
            if name == self.name:
                self.record(self._line(node), values, "default" if "=" in operator else "fallback")
            if "=" in operator:
                self.env.assign(name, defaulted(self.env.lookup(name), values))
        self._visit_all(node.named_children)

    def _words(self, node: Node) -> list[Word]:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        return [Word(self._expand(part), self._line(part)) for part in parts]

    def _command(self, node: Node) -> None:
        words = self._words(node)
        program = commands.program_of(words)
        for argument in node.children_by_field_name("argument"):
            if program not in commands.PRINTERS or re.search(r"\$\(|:=", text_of(argument)):
                self._visit(argument)
        prefixes = [part for part in node.named_children if part.type == "variable_assignment"]
        if not prefixes:
            self._dispatch(words)
            return
        with self.child():
            for prefix in prefixes:
                self._assignment(prefix, export=True)
            self._dispatch(words)

    def _dispatch(self, words: list[Word]) -> None:
        program, *arguments = [word.text for word in words] or [""]
        if program in self._functions:
            self._call(program, words[1:], words[0].line)
        elif program in ("source", ".") and arguments:
            for file in self.included(arguments[0], words[0].line):
                self.run_file(file)
        elif program == "set":
            if option := re.search(r"(?:^| )([-+])(?:[a-z]*a|[a-z]*o allexport)", " ".join(arguments)):
                self.env.exports_all = option[1] == "-"
        elif program == "read":
            for name in arguments:
                self.assign(name, (UNKNOWN,), words[0].line)
        elif program == "setenv" and len(words) > 2:
            self.assign(arguments[0], words[2].values, words[0].line, export=True)
        elif program == "exit":
            self.env.has_exited = True
        elif program == "eval":
            self.run(" ".join(arguments), [words[0].line])
        elif " " in program.strip():
            # A whole command held in a variable.
            self.run(" ".join([program.replace("$", ""), *arguments]), [words[0].line])
        else:
            self.execute(words)

    def _call(self, name: str, arguments: Sequence[Word], line: int) -> None:
        if name in self._calling:
            return
        self._called.add(name)
        self._calling.append(name)
        outer_lines = self._lines
        outer_arguments = {key: self.env.variables.pop(key, (UNKNOWN,)) for key in "123456789"}
        self.env.variables |= {str(index): word.values for index, word in enumerate(arguments, 1)}
        body, file, self._lines = self._functions[name]
        if file is self.file:
            self._visit(body)
        else:
            with self.inside(file, line):
                self._visit(body)
        self.env.variables |= outer_arguments
        self._lines = outer_lines
        self._calling.pop()

    def _redirected(self, node: Node) -> None:
        body = node.child_by_field_name("body")
        if body is None:
            return
        self._visit(body)
        if body.type == "list":
            body = body.named_children[-1]
        redirects = node.children_by_field_name("redirect")
        inner = [part for redirect in redirects for part in redirect.named_children]
        target = " ".join(text_of(part) for part in redirects + inner if part.type == "file_redirect")
        is_read_later = bool(_READ_LATER.search(target))
        written: list[Word] = []
        for command in body.named_children if body.type == "compound_statement" else [body]:
            words = self._words(command) if command.type == "command" else []
            program = commands.program_of(words)
            if program in commands.PRINTERS and is_read_later:
                written += _printed(words)
            elif is_read_later or program in (*commands.SHELLS, "ssh", "sbatch"):
                documents = [part for part in inner if part.type == "heredoc_body"]
                written += [Word(self._expand(part), self._line(part)) for part in documents]
        for word in written:
            for text in word.values:
                with self.child(launches=not is_read_later):
                    self.run(text, range(word.line, word.line + text.count("\n") + 1))
                    if "_ENV" in target and f"{self.name}=" in text:
                        self.for_later_steps = self.env.lookup(self.name)


def _printed(words: Sequence[Word]) -> list[Word]:
    arguments = [word for word in words[1:] if not word.text.startswith("-")]
    if len(arguments) < 2:
        return [
            Word(tuple(text.replace("\\n", ";") for text in word.values), word.line) for word in arguments
        ]
    first, *rest = (word.text for word in arguments)
    text = first.replace("%s", rest[0], 1) if "%s" in first else " ".join([first, *rest])
    return [Word((text.replace("\\n", ";"),), words[0].line)]
