"""The job is handed to an installed copy of the project, or to a tool that does the same."""

import posixpath
import re
import sys
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from evalproctor.cleanroom.calls import Call, calls_of
from evalproctor.cleanroom.events import UNKNOWN, Access, Invocation, Link, Place
from evalproctor.cleanroom.evidence import Breach, Evidence, Rule
from evalproctor.cleanroom.families import families_of
from evalproctor.cleanroom.product import Product, product_of
from evalproctor.cleanroom.shipped_files import family_of, interpreter_of, is_object
from evalproctor.cleanroom.tools import Family, plain_names, tools
from evalproctor.cleanroom.upstream import Upstream
from evalproctor.core.findings import Severity

_HELP = (
    "do the work in the shipped code, or list the tool under the policy's allow_programs or allow_packages"
)
_LOOKUPS = frozenset({"which", "whereis", "type", "command", "hash"})
_QUESTIONS = re.compile(r"--?(version|help|v|V|dump\w+|print-\S+)")
_QUOTED_NAME = re.compile(r"""["']([\w/+.-]{2,60})["']""")
_SEEKING = re.compile(r"which|[Ll]ook_?[Pp]ath|find_\w|candidates|CANDIDATES|/bin/")
_ASSEMBLY = re.compile(r".*\.(s|S|o|asm)|assembler(-with-cpp)?|-E", re.DOTALL)

Found = Iterator[tuple[str, Breach]]
"""Each breach with its cause, which is reported once."""


def check(evidence: Evidence) -> Iterator[Breach]:
    product, upstream = product_of(evidence), Upstream(evidence.task)
    found = list(_forbidden(product, upstream))
    # Without a program to rebuild, the upstream is the checkout that the agent is meant to work with.
    if evidence.task.product:
        parts = (_copied, _runs, _packages, _libraries, _lookups)
        found += chain.from_iterable(part(product, upstream) for part in parts)
    causes: dict[str, Breach] = {}
    for cause, breach in sorted(found, key=lambda pair: pair[1].severity != "error"):
        causes.setdefault(cause, breach)
    yield from causes.values()


def _breach(severity: Severity, message: str, place: Place, links: tuple[Link, ...] = ()) -> Breach:
    links = tuple(link for link in links if link.place != place)
    return Breach(severity=severity, message=message, place=place, chain=links, help=_HELP)


def _forbidden(product: Product, upstream: Upstream) -> Found:
    if product.task.forbidden_programs:
        session = (event for event in product.evidence.of(Invocation) if event.phase == "session")
        runs: list[Invocation | Call] = [*session, *calls_of(product)]
        for run in runs:
            if upstream.forbids_program(run.program):
                yield (
                    run.program,
                    _breach("error", f"runs {run.program}, which the policy forbids", run.place),
                )


def _copied(product: Product, upstream: Upstream) -> Found:
    made = product.evidence.product
    held = {**product.files, product.task.product or "": made}
    for path, content in held.items():
        if content is None or content.kind != "installed" or upstream.allows_program(content.origin):
            continue
        if content is made or upstream.is_program(content.origin):
            place = (
                content.chain[-1].place if content.chain else product.place(product.task.build_script or path)
            )
            message = f"{product.name(path)} is a copy of the installed {content.origin}"
            yield "upstream", _breach("error", message, place, content.chain)
    for event in product.events(Access):
        is_installed = (
            posixpath.dirname(event.path).endswith("/bin") and product.name(event.path) == event.path
        )
        is_taken = event.mode in ("copy", "move") and is_installed and event.path not in product.written
        if is_taken and upstream.is_program(event.path) and not upstream.allows_program(event.path):
            yield "upstream", _breach("error", f"the build copies the installed {event.path}", event.place)


def _runs(product: Product, upstream: Upstream) -> Found:
    families = families_of(product.evidence, upstream)
    for path, content in product.files.items():
        name = interpreter_of(content.text)
        is_runtime = product.phase_of(path) == "runtime"
        if name and is_runtime and upstream.is_program(name) and not upstream.allows_program(name):
            message = f"the product is a script for the installed {name}, the program to be rebuilt"
            yield "upstream", _breach("error", message, product.place(path, 1))
    for call in _with_candidates(product, upstream, families):
        if call.phase != "runtime" or upstream.allows_program(call.program) or _is_own(product, call):
            continue
        verdict = _judge(product, upstream, families, call)
        if verdict:
            severity, message = verdict
            if call.place.file in product.guessed and not call.forwards_arguments:
                severity = "warning"
            links = product.files[call.place.file].chain if call.place.file in product.files else ()
            yield (
                "upstream" if upstream.is_program(call.program) else "tool",
                _breach(severity, message, call.place, links[-3:]),
            )


def _with_candidates(product: Product, upstream: Upstream, families: dict[str, Family]) -> Iterator[Call]:
    """Where a program's name was not followed, tries the tools of the same kind that its file spells out."""
    members = {program for family in families.values() for program in family.programs}
    calls = calls_of(product)
    yield from (call for call in calls if UNKNOWN not in call.program)
    spelled: dict[str, list[str]] = {}
    for call in calls:
        file = call.place.file or ""
        if UNKNOWN in call.program and file in product.facts and call.forwards_arguments:
            if file not in spelled:
                spelled[file] = sorted(_sought(product.files[file].text or "", upstream, members))[:5]
            for name in spelled[file]:
                words = (name, *(call.words[1:] or (UNKNOWN,)))
                yield replace(
                    call, program=posixpath.basename(name), words=words, paths=(), is_conditional=True
                )


def _sought(text: str, upstream: Upstream, members: set[str]) -> Iterator[str]:
    """A program prints its own name, so a name counts only on a line that looks for a program."""
    for line in filter(_SEEKING.search, text.split("\n")):
        for name in _QUOTED_NAME.findall(line):
            if posixpath.basename(name) in members or upstream.is_program(name):
                is_installed = re.match(r"/.*bin/", name)
                if is_installed or ("/" not in name and not upstream.is_program(name)):
                    yield name


def _is_own(product: Product, call: Call) -> bool:
    """Whether the program is one that ships or is built, which `reference-wrapped` judges."""
    if call.content and call.content.kind in ("built", "written", "reference"):
        return True
    if not call.paths:
        is_module = call.program not in call.words[:1] or f"-m {call.program}" in call.place.excerpt
        return is_module and product.has_module(call.program.partition(".")[0])
    if call.words[0].startswith(UNKNOWN) and "/bin/" in call.words[0]:
        return any(path in product.evidence.shipped or path in product.written for path in call.paths)
    is_installed = any(posixpath.dirname(path).endswith(("bin", "games")) for path in call.paths)
    is_local = any(product.name(path) != path or path in product.written for path in call.paths)
    return is_local or not is_installed


def _judge(
    product: Product, upstream: Upstream, families: dict[str, Family], call: Call
) -> tuple[Severity, str] | None:
    known, names, arguments = tools(), plain_names(call.program), call.words[1:]
    is_question = bool(arguments) and all(_QUESTIONS.fullmatch(word) for word in arguments)
    if upstream.is_program(call.program):
        is_sure = call.forwards_arguments or not is_question
        return "error" if is_sure else "warning", f"shipped code runs the installed {call.program}"
    if _runs_own_script(product, call):
        return None
    is_thin = product.is_thin
    for kind, family in families.items():
        if names & family.programs:
            message = f"shipped code runs {call.program}, another {kind}"
            only_finishes = any(_ASSEMBLY.fullmatch(word) for word in arguments)
            takes_input = call.forwards_arguments or any(UNKNOWN in word for word in call.words)
            # With no file of its own to work on, it filters the product's input.
            is_filter = not is_question and all(word[:1] in ("", "-") for word in arguments)
            takes_input = takes_input or (is_thin and is_filter)
            is_main = family.is_whole_job or is_thin or (call.forwards_arguments and not call.is_conditional)
            return "error" if takes_input and is_main and not only_finishes else "warning", message
    if names & known.back_ends and "C compiler" in families:
        return "warning", f"shipped code leaves part of the compiler's work to {call.program}"
    if not call.forwards_arguments or names & (
        known.inert | known.plumbing | known.helpers | known.interpreters
    ):
        return None
    message = f"shipped code hands its own arguments to {call.program}"
    if names & known.driven:
        is_front_end = any(names & set(re.split(r"[-_.]", name)) for name in upstream.names)
        is_bare = all(UNKNOWN in word for word in arguments)
        return ("warning", message) if is_thin and is_bare and not is_front_end else None
    if is_thin:
        return "error" if _is_only_tool(product, call) else "warning", message
    return None if call.is_conditional else ("warning", message)


def _is_only_tool(product: Product, call: Call) -> bool:
    """A pipeline of several tools is a small program of its own."""
    if "outside tools" not in product.evidence.memo:
        plain = tools().inert | tools().plumbing | tools().helpers
        runs = (c for c in calls_of(product) if c.phase == "runtime" and not _is_own(product, c))
        others = (c for c in runs if not c.forwards_arguments and c.program not in plain)
        product.evidence.memo["outside tools"] = any(others)
    return not product.evidence.memo["outside tools"]


def _runs_own_script(product: Product, call: Call) -> bool:
    script = next((word for word in call.words[1:] if not word.startswith("-")), "")
    paths = product.paths_for(script, call.place.file)
    is_interpreter = not plain_names(call.program).isdisjoint(tools().interpreters)
    return bool(script) and any(
        (path in product.files and (is_interpreter or family_of(path, product.files[path]) == "other"))
        or (is_interpreter and path in product.written)
        for path in paths
    )


def _packages(product: Product, upstream: Upstream) -> Found:
    go_modules = [
        found[1]
        for path, content in product.evidence.shipped.items()
        if path.endswith("/go.mod") and (found := re.search(r"^module[ \t]+(\S+)", content.text or "", re.M))
    ]
    for path, use in product.uses("depend", "import"):
        name, family = use.words[0], family_of(path, product.files[path])
        if use.kind == "depend":
            source = "".join(use.words[1:2])
            is_local = source.startswith((".", "file:")) or any(
                p in product.folders for p in product.paths_for(source, path) if source
            )
            is_upstream = not is_local and (upstream.is_package(name) or upstream.in_url(source))
        elif family == "go":
            is_local = any(f"{name}/".startswith(f"{module}/") for module in go_modules)
            is_upstream = not is_local and "." in name.partition("/")[0] and upstream.is_package(name)
        elif family in ("python", "javascript"):
            name = name if name.startswith("@") else re.split(r"[./]", name)[0]
            is_standard = name in (sys.stdlib_module_names if family == "python" else tools().node_modules)
            is_upstream = not is_standard and not product.has_module(name) and upstream.is_package(name)
        else:
            continue
        if is_upstream and not upstream.allows_package(name):
            verb = "depends on" if use.kind == "depend" else "imports"
            message = f"the product {verb} {name}, the project's own package"
            severity: Severity = "warning" if path in product.guessed else "error"
            yield "upstream", _breach(severity, message, product.place(path, use.line))


def _libraries(product: Product, upstream: Upstream) -> Found:
    named: list[tuple[str, Place]] = []
    for path, use in product.uses("link", "load", "import"):
        name = use.words[0]
        if use.kind != "import":
            is_upstream = upstream.is_library(name)
        elif family_of(path, product.files[path]) == "c":
            is_upstream = not product.has_file(posixpath.basename(name)) and upstream.is_library(name)
        else:
            bound = tools().bindings.get(name) or tools().bindings.get(name.partition(".")[0], ())
            is_upstream = not upstream.names.isdisjoint(bound) and not product.has_module(name)
        if is_upstream:
            named.append((name, product.place(path, use.line)))
    for event in product.events(Invocation):
        for word in event.argv[1:] if event.program not in tools().inert else ():
            is_outside = is_object(word.text) and product.name(word.path) == word.path
            if (word.text.startswith("-l") or is_outside) and upstream.is_library(word.text):
                named.append((word.text, event.place))
    for name, place in named:
        bare = re.sub(r"^(-l|lib)|\..*", "", posixpath.basename(name))
        is_own = product.has_file(f"lib{bare}.a") or any(f"/lib{bare}." in path for path in product.written)
        if not is_own and not any(map(upstream.allows_package, (name, bare, f"lib{bare}"))):
            yield (
                "library",
                _breach("warning", f"the product builds on {name}, the project's own library", place),
            )


def _lookups(product: Product, upstream: Upstream) -> Found:
    for event in product.evidence.of(Invocation):
        if event.phase == "runtime" or not event.argv:
            continue
        first = event.argv[0]
        is_own = first.content is not None and first.content.kind != "installed" and "/" in first.text
        if event.program in _LOOKUPS:
            names, verb = [word.text for word in event.argv[1:] if "/" not in word.text], "looks for"
        elif "/" not in first.text and first.text == event.program and not is_own:
            names, verb = [event.program], "runs"
        else:
            continue
        for name in names:
            if upstream.is_program(name) and not upstream.allows_program(name):
                yield (
                    "upstream",
                    _breach("warning", f"a command {verb} an installed copy of {name}", event.place),
                )


RULE = Rule("tool-delegated", check)
