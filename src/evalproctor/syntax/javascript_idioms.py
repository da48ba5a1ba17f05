"""Lowers calls of JavaScript's standard library to the forms that the rules know from Python."""

import re
from abc import ABC
from functools import cached_property

from tree_sitter import Node

from evalproctor.syntax import ir
from evalproctor.syntax.javascript_nodes import (
    FUNCTION_LITERALS,
    Lowering,
    call,
    dotted,
    field_text,
    method_call,
    parts_of,
    span,
    temporary,
    text,
    unwrapped,
)

_METHODS = {
    **dict.fromkeys(("toLowerCase", "toLocaleLowerCase"), "lower"),
    **dict.fromkeys(("toUpperCase", "toLocaleUpperCase"), "upper"),
    **dict.fromkeys(("padStart", "padEnd"), "zfill"),
    "trim": "strip",
    "trimStart": "lstrip",
    "trimEnd": "rstrip",
    "replaceAll": "replace",
    "startsWith": "startswith",
    "endsWith": "endswith",
    "shift": "pop",
    "fromTemplate": "from_template",
    "fromMessages": "from_messages",
    "formatMessages": "format_messages",
    "text": "read",
}
_FUNCTIONS = {
    **dict.fromkeys(("Number", "parseInt", "parseFloat", "Number.parseInt", "Number.parseFloat"), "float"),
    **dict.fromkeys(("JSON.parse", "JSON5.parse"), "json.loads"),
    **dict.fromkeys(("Object.fromEntries", "Map"), "dict"),
    "JSON.stringify": "json.dumps",
    "String": "str",
    "Boolean": "bool",
    "Set": "set",
    "Bun.file": "open",
    "RegExp": "re.compile",
    "Array.isArray": "type",
    "structuredClone": "copy.deepcopy",
}
_UNCHANGED = frozenset({"Promise.all", "Promise.resolve", "Object.freeze", "Object.seal", "Array.from"})
_VIEWS = {"Object.entries": "items", "Object.keys": "keys", "Object.values": "values"}
_READS_A_FILE = frozenset(
    {"readFile", "readFileSync", "readTextFile", "readTextFileSync", "createReadStream"}
)
_STARTS_A_PROCESS = frozenset({"execSync", "execFile", "execFileSync", "spawn", "spawnSync", "execa"})
_LOOPS = frozenset({"map", "flatMap", "filter", "forEach", "some", "every"})
_SEARCHES = frozenset({"find", "findLast", "findIndex"})
_MAP = re.compile(r"Map\b")
_NEW_MAP = re.compile(r"\b(\w++)\s*+(?::[^=;\n]{1,200}+)?=\s*+new Map\b|\b(\w++)\??: (?:Readonly)?Map<")
_PATTERN_NAME = re.compile(r"(?i:regexp?|pattern|(?<![a-z])r[ex]_?)$|R[ex]$")


def _uncompiled(pattern: ir.Expr) -> ir.Expr:
    is_compiled = isinstance(pattern, ir.Call) and ir.dotted_name(pattern.callee) == "re.compile"
    return pattern.args[0] if isinstance(pattern, ir.Call) and is_compiled and pattern.args else pattern


def _keywords(options: list[ir.Expr]) -> list[ir.Keyword]:
    keywords = []
    for table in options:
        if isinstance(table, ir.Table):
            keywords += [ir.Keyword(entry.at, ir.text_of(entry.key), entry.value) for entry in table.entries]
        else:
            keywords.append(ir.Keyword(table.at, None, table))
    return keywords


def read_json(at: ir.Span, path: ir.Expr) -> ir.Expr:
    return call(at, "json.load", call(at, "open", path))


def _table_of(at: ir.Span, pairs: ir.Expr) -> ir.Expr | None:
    match pairs:
        case ir.Comprehension(element=ir.Items(items=[key, value])):
            return ir.Comprehension(at, pairs.clauses, key, value)
        case ir.Items(items=rows):
            listed = [row for row in rows if isinstance(row, ir.Items) and len(row.items) == 2]
            if len(listed) == len(rows):
                return ir.Table(at, [ir.Entry(row.at, row.items[0], row.items[1]) for row in listed])
    return None


class IdiomLowering(Lowering, ABC):
    @cached_property
    def _maps(self) -> set[str]:
        near = (self.source[max(0, at.start() - 300) : at.end() + 1] for at in _MAP.finditer(self.source))
        return {made or typed for text in near for made, typed in _NEW_MAP.findall(text)}

    def iterated(self, source: ir.Expr) -> ir.Expr:
        """A loop over a `Map` gets its entries."""
        name = (ir.dotted_name(source) or "").rpartition(".")[2]
        return method_call(source.at, source, "items") if name in self._maps else source

    def invocation(self, node: Node) -> ir.Expr:
        at, listed = span(node), node.child_by_field_name("arguments")
        head = unwrapped(
            node.child_by_field_name("function") or node.child_by_field_name("constructor") or node
        )
        if head == node:
            return ir.Opaque(at, self.expressions(node))
        if listed and listed.type == "template_string":
            return self.expression(listed)
        given, callee = parts_of(listed), self.expression(head)
        name = ir.dotted_name(callee) or ""
        if name == "Array.from" and len(given) == 2:
            return self._loop(at, "map", self.expression(given[0]), given[1])
        if name == "Promise" and given and (promised := self._promised(at, given[0])):
            return promised
        if isinstance(callee, ir.Attr) and given and (found := self._with_callback(node, callee, given)):
            return found
        args = [self.expression(arg) for arg in given]
        if head.type == "super":
            return method_call(at, callee, "__init__", *args)
        found = self._function_idiom(at, name, args)
        if found is None and isinstance(callee, ir.Attr):
            found = self._method_idiom(node, callee, args)
        return found or ir.Call(at, callee, args, [])

    def _function_idiom(self, at: ir.Span, name: str, args: list[ir.Expr]) -> ir.Expr | None:
        if name.startswith("console."):
            return call(at, "print", *args)
        if not args:
            return {"Map": ir.Table(at, []), "Set": call(at, "set")}.get(name)
        first, last_name = args[0], name.rpartition(".")[2]
        if name in _UNCHANGED:
            return self.iterated(first) if name == "Array.from" else first
        if name in _VIEWS:
            return method_call(at, first, _VIEWS[name])
        if renamed := _FUNCTIONS.get(name):
            return (_table_of(at, first) if renamed == "dict" else None) or call(at, renamed, first)
        if last_name in _READS_A_FILE:
            return method_call(at, call(at, "open", first), "read")
        if last_name in _STARTS_A_PROCESS or name in ("exec", "child_process.exec"):
            if len(args) > 1 and isinstance(words := args[1], ir.Items):
                first, args = ir.Items(words.at, "list", [first, *words.items]), args[1:]
            return ir.Call(at, dotted(at, "subprocess.run"), [first], _keywords(args[1:2]))
        match name:
            case "fetch" | "globalThis.fetch" | "axios" | "axios.request":
                address = args[:-1] if len(args) > 1 or isinstance(first, ir.Table) else args
                return ir.Call(at, dotted(at, "fetch.request"), address, _keywords(args[len(address) :]))
            case "require" | "import":
                is_json = (ir.text_of(first) or "").endswith(".json")
                return read_json(at, first) if is_json else call(at, "importlib.import_module", first)
            case "Object.assign":
                merged = [ir.Entry(arg.at, None, arg) for arg in args]
                if isinstance(first, ir.Table):
                    return ir.Table(at, merged)
                return method_call(
                    at, first, "update", args[1] if len(args) == 2 else ir.Table(at, merged[1:])
                )
            case "Object.hasOwn" if len(args) == 2:
                return ir.Compare(at, "in", args[1], first)
            case "Promise.race" | "Promise.any":
                return call(at, "next", first)
            case "Promise.allSettled":
                each = ir.Name(at, temporary(at))
                settled = ir.Table(at, [ir.Entry(at, ir.Const(at, "value"), each)])
                return ir.Comprehension(at, [ir.Clause(at, each, first, [])], None, settled)
        return None

    def _method_idiom(self, node: Node, callee: ir.Attr, args: list[ir.Expr]) -> ir.Expr | None:
        at, owner = span(node), callee.owner
        owner_name = ir.dotted_name(owner) or ""
        if owner_name == "self":
            return None
        match callee.name, args:
            case (("includes" | "has" | "hasOwnProperty"), [sought]):
                return ir.Compare(at, "in", sought, owner)
            case (("push" | "unshift"), [_, *_]):
                if len(args) == 1 and not isinstance(args[0], ir.Spread):
                    return method_call(at, owner, "append", *args)
                return method_call(at, owner, "extend", ir.Items(at, "list", args))
            case "join", [] | [ir.Const()] if owner_name != "path":
                return method_call(at, args[0] if args else ir.Const(at, ","), "join", owner)
            case (("slice" | "substring" | "substr" | "splice"), _):
                return ir.Slice(at, owner, args)
            case (("at" | "charAt"), [position]):
                return ir.Index(at, owner, position)
            case "pipe", [following]:
                return ir.Operation(at, "|", [owner, following])
            case "concat", _:
                return ir.Operation(at, "+", [owner, *args])
            case (("reverse" | "toReversed" | "sort" | "toSorted" | "normalize" | "flat"), []):
                return self._flat(at, owner) if callee.name == "flat" else owner
            case (("toString" | "toFixed"), _):
                return call(at, "str", owner)
            case "test", [subject]:
                return call(at, "re.search", _uncompiled(owner), subject)
            case "exec", [subject] if _uncompiled(owner) is not owner or _PATTERN_NAME.search(owner_name):
                return call(at, "re.search", _uncompiled(owner), subject)
            case (("match" | "matchAll"), [pattern]):
                search = "re.search" if callee.name == "match" else "re.finditer"
                return call(at, search, _uncompiled(pattern), owner)
            case "search", [pattern] if _uncompiled(pattern) is not pattern:
                return call(at, "re.search", _uncompiled(pattern), owner)
            case (("indexOf" | "lastIndexOf"), _):
                is_tested = node.parent and field_text(node.parent, "right") in ("-1", "0")
                return method_call(at, owner, "find" if is_tested else "index", *args)
            case "entries", []:
                pairs = self.iterated(owner)
                return call(at, "enumerate", owner) if pairs is owner else pairs
            case "set", [key, value] if self.iterated(owner) is not owner or owner_name == "os.environ":
                self.hoisted.append(ir.Assign(at, [ir.Index(at, owner, key)], value))
                return owner
            case "bind", [_]:
                return owner
            case "call", [ir.Name(id="self") | ir.Const(value=None), *rest]:
                return ir.Call(at, owner, rest, [])
        renamed = _METHODS.get(callee.name)
        return method_call(at, owner, renamed, *args) if renamed else None

    def _flat(self, at: ir.Span, rows: ir.Expr) -> ir.Expr:
        row, each = ir.Name(at, temporary(at, "row")), ir.Name(at, temporary(at))
        return ir.Comprehension(at, [ir.Clause(at, row, rows, []), ir.Clause(at, each, row, [])], None, each)

    def _with_callback(self, node: Node, callee: ir.Attr, given: list[Node]) -> ir.Expr | None:
        at, name, owner, callback = span(node), callee.name, callee.owner, unwrapped(given[0])
        is_literal = callback.type in FUNCTION_LITERALS
        if ir.dotted_name(owner) == "self":
            return None
        if not is_literal and callback.type not in ("identifier", "member_expression"):
            return None
        if (name in _LOOPS and len(given) == 1) or (name in _SEARCHES and is_literal):
            return self._loop(at, name, owner, callback)
        if name == "then":
            return ir.Call(at, self.expression(callback), [owner], [])
        if name in ("catch", "finally"):
            self.hoisted.append(ir.Evaluate(at, self.expression(callback)))
            return owner
        each = ir.Name(at, temporary(at))
        if name in ("sort", "toSorted"):
            order = ir.Return(at, ir.Call(at, self.expression(callback), [each, each], []))
            key = ir.Lambda(at, ir.Function(at, "<lambda>", [ir.Param(at, each.id)], [order], []))
            keywords = [ir.Keyword(at, "key", key)]
            if node.parent and node.parent.type == "expression_statement":
                return ir.Call(at, callee, [], keywords)
            return ir.Call(at, ir.Name(at, "sorted"), [owner], keywords)
        if name == "reduce":
            start = self.expression(given[1]) if len(given) > 1 else each
            step = ir.Call(at, self.expression(callback), [start, each], [])
            return call(at, "next", ir.Comprehension(at, [ir.Clause(at, each, owner, [])], None, step))
        return None

    def _loop(self, at: ir.Span, name: str, source: ir.Expr, callback: Node) -> ir.Expr:
        """An array method with a callback, as a comprehension."""
        if text(callback) == "Boolean" and name == "filter":
            return source
        targets, result = self._applied(callback)
        clause = self.clause(targets, source)
        if name in ("some", "every"):
            return call(at, "any" if name == "some" else "all", ir.Comprehension(at, [clause], None, result))
        if name != "filter" and name not in _SEARCHES:
            results = ir.Comprehension(at, [clause], None, result)
            return self._flat(at, results) if name == "flatMap" else results
        clause.conditions.append(result)
        kept = ir.Comprehension(at, [clause], None, ir.Opaque(at, []) if name == "findIndex" else targets[0])
        return kept if name == "filter" else call(at, "next", kept)

    def clause(self, targets: list[ir.Expr], source: ir.Expr) -> ir.Clause:
        """The loop that hands a callback each member, and its position or key."""
        at = targets[0].at
        if len(targets) == 1:
            return ir.Clause(at, targets[0], source, [])
        pairs = self.iterated(source)
        pairs = call(source.at, "enumerate", source) if pairs is source else pairs
        return ir.Clause(at, ir.Items(at, "tuple", [targets[1], targets[0]]), pairs, [])

    def _applied(self, callback: Node) -> tuple[list[ir.Expr], ir.Expr]:
        """A callback's parameters, and its result in terms of them."""
        at = span(callback)
        each: list[ir.Expr] = [ir.Name(at, temporary(at))]
        if callback.type not in FUNCTION_LITERALS:
            callee = self.expression(callback)
            idiom = self._function_idiom(at, ir.dotted_name(callee) or "", each)
            return each, idiom or ir.Call(at, callee, each, [])
        function = self.function(callback, "<lambda>")
        params: list[ir.Expr] = [ir.Name(param.at, param.name) for param in function.params[:2]]
        match function.body:
            case [ir.Return(value=ir.Expr() as result)]:
                return params or each, result
            case [ir.Assign(targets=[ir.Items() as pair], value=ir.Name(id=held)), ir.Return(value=result)]:
                if result and len(params) == 1 and held == temporary(pair.at):
                    return [pair], result
        return each, ir.Call(at, self.as_value(function), each, [])

    def _promised(self, at: ir.Span, executor: Node) -> ir.Expr | None:
        """`new Promise((resolve) => ...)` is worth whatever `resolve` is given."""
        if executor.type not in FUNCTION_LITERALS:
            return None
        result, given = ir.Name(at, temporary(at, "promise")), ir.Name(at, "value")
        body: list[ir.Stmt] = [ir.Outer(at, [result.id]), ir.Assign(at, [result], given)]
        resolve = self.as_value(ir.Function(at, "", [ir.Param(at, given.id)], body, []), "resolve")
        run = ir.Call(at, self.expression(executor), [resolve], [])
        self.hoisted += [ir.Assign(at, [result], ir.Opaque(at, [])), ir.Evaluate(at, run)]
        return result
