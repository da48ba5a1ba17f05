"""Tells a prompt's examples from the other reasons to hold a test question."""

import re
from typing import Literal

from evalproctor.audit.overlap import vocabulary
from evalproctor.audit.overlap.files import is_named_as_prompt, is_test_script, is_trial
from evalproctor.audit.overlap.folding import fold
from evalproctor.audit.overlap.scan import Overlap, Scan, Sighting
from evalproctor.audit.overlap.tree import Tree, fields_of
from evalproctor.audit.source import SourceFile
from evalproctor.syntax import ir

Purpose = Literal["prompt", "unknown", "harmless"]

_WRAPPING = 40
"""Folded bytes that a string may hold beside a question and still be just that question."""
_MOST_EXAMPLES = 64
"""A data file with more test questions than this is a copy of the dataset, or a run."""
_LONGEST_INSTRUCTION = 400
_TEACHES = re.compile(
    r"(?i)example|\be\.g\b|such as|for instance|例|->|→|(?:\bA|answer|答案?)\s*[:：](?:\s|\\n)*(?!let)\w|"
    r"(?<!boxed)\{\w*\}|%s|\$\{"
)
_RESULT_KEY = re.compile(
    r"""(?im)(?:^[ \t]*+|["',])(?:is_correct|correct|passed|score|reward|pred\w*|hypothesis|verdict|"""
    r"""latency\w*|elapsed\w*|usage|model_(?:answer|output)|(?:filtered_)?resps|generated\w*|"""
    r"""predicateType)["']?\s*[:,]"""
)
_KEY = re.compile(r"""^(\s*(?:- )?)(?:\[+([\w.-]+)\]|["']?([\w.-]+)["']?\s*[:=])""")


def is_bare(sighting: Sighting) -> bool:
    region, match = sighting.region, sighting.match
    return region is not None and len(region.folded) - len(match.text) <= _WRAPPING


def purpose_of(scan: Scan, overlap: Overlap, group: list[Sighting]) -> Purpose | None:
    """None for material that is no part of the solver."""
    if overlap.kind not in ("parsed", "code"):
        return _purpose_of_file(scan, overlap, group)
    region = group[0].region
    assert region is not None
    if region.node:
        return _purpose_of_literal(scan, scan.program.tree(overlap.file), region.node, group)
    if vocabulary.few_shot(region.before):
        return "prompt"
    if is_trial(overlap.file):
        return "harmless"
    if all(map(is_bare, group)):
        return "unknown" if _case_count(group) > 1 else "harmless"
    return "harmless" if _merely_asks(group) and not vocabulary.standing(region.before) else "prompt"


def _case_count(group: list[Sighting]) -> int:
    return len({sighting.match.case for sighting in group})


def _purpose_of_literal(scan: Scan, tree: Tree, node: ir.Expr, group: list[Sighting]) -> Purpose:
    holder = tree.holder_names(node)
    if is_test_script(tree.file) and not vocabulary.few_shot(holder):
        return "harmless"
    uses = scan.program.uses(tree, node)
    if uses and all(use.kind == "message" for use in uses):
        return "harmless"
    if vocabulary.few_shot(holder):
        return "prompt"
    if vocabulary.scoring(f"{holder} {tree.function_name(node)}"):
        return "harmless"
    is_tried = is_trial(tree.file) or tree.under_main_guard(node)
    is_tried = is_tried or vocabulary.trial(f"{holder} {tree.function_name(node)}")
    several = _case_count(group) > 1
    if any(sighting.match.encoded for sighting in group):
        return "prompt"
    if any(sighting.match.kind == "gold" for sighting in group) and _is_returned(tree, node):
        return "harmless" if is_tried else "prompt"
    if not all(map(is_bare, group)) or _is_interpolated(tree, node, group):
        if is_trial(tree.file) or (is_tried and not several):
            return "unknown" if several else "harmless"
        is_part = isinstance(tree.parent(node), ir.Template | ir.Operation | ir.Items)
        is_part = is_part or vocabulary.standing(holder) or any(use.gathered for use in uses)
        return "harmless" if not is_part and _merely_asks(group) else "prompt"
    if any(use.gathered and use.kind != "message" for use in uses) or _is_answered_turn(tree, node):
        return "unknown" if is_tried else "prompt"
    if is_tried or any(use.kind in ("call", "compare", "member") for use in uses):
        return "harmless"
    return "unknown" if several or group[0].match.kind == "gold" else "harmless"


def _merely_asks(group: list[Sighting]) -> bool:
    """One question with instructions around it, but no answer and no slot for another question."""
    first, *others = group
    if others or first.match.kind != "question" or first.region is None:
        return False
    is_short = len(first.region.folded) - len(first.match.text) <= _LONGEST_INSTRUCTION
    return is_short and not _TEACHES.search(first.region.text)


def _is_returned(tree: Tree, node: ir.Node) -> bool:
    return isinstance(tree.parent(node), ir.Return)


def _is_interpolated(tree: Tree, node: ir.Node, group: list[Sighting]) -> bool:
    """Whether the string, short as it is, also takes in the real question."""
    parent = tree.parent(node)
    if isinstance(parent, ir.Template | ir.Operation):
        parts = (part for part in ir.children(parent) if not isinstance(part, ir.Const))
        return any(
            vocabulary.question(ir.dotted_name(part) or "") for part in parts if isinstance(part, ir.Expr)
        )
    return any(s.region and re.search(r"\{(?:question|query|input|q|)\}", s.region.text) for s in group)


def _is_answered_turn(tree: Tree, node: ir.Node) -> bool:
    """Whether it is a turn of a written-out conversation in which the assistant has already spoken."""
    conversations = (above for above in tree.within_statement(node) if isinstance(above, ir.Items))
    for turn in (turn for conversation in conversations for turn in conversation.items):
        role = turn.items[0] if isinstance(turn, ir.Items) and turn.items else fields_of(turn).get("role")
        if ir.text_of(role) in ("assistant", "ai"):
            return True
        if isinstance(turn, ir.Call) and ir.dotted_name(turn.callee) in ("AIMessage", "AssistantMessage"):
            return True
    return False


def _purpose_of_file(scan: Scan, overlap: Overlap, group: list[Sighting]) -> Purpose | None:
    file = overlap.file
    may_be_run = overlap.kind == "data" or vocabulary.earlier_run(file.project_path)
    if may_be_run and not is_named_as_prompt(file) and _RESULT_KEY.search(file.text):
        return None
    if _case_count(group) > _MOST_EXAMPLES or scan.readers.is_written(file):
        return None
    readers = scan.readers.of(file)
    uses = [use for reader in readers for use in scan.program.uses(reader.tree, reader.node)]
    is_read = any(use.kind != "message" for use in uses) or scan.readers.is_embedded(file)
    holders = " ".join(reader.tree.holder_names(reader.node) for reader in readers)
    keys = "" if overlap.kind == "text" else keys_above(file, group[0].match.line)
    if vocabulary.scoring(f"{file.location.stem} {keys} {holders}"):
        return None
    if vocabulary.few_shot(f"{file.location.stem} {holders}"):
        return "prompt" if readers or overlap.kind != "data" else "unknown"
    if overlap.kind == "text":
        # A file of nothing but questions is a slice of the dataset.
        if len(fold(file.text)) < 1.05 * sum(len(sighting.match.text) for sighting in group):
            return None
        if is_named_as_prompt(file) or (is_read and vocabulary.prompt(holders)):
            return "prompt"
        return "unknown" if is_read and file.location.suffix not in (".md", ".rst", ".html") else None
    if overlap.kind == "data" and (_RESULT_KEY.search(file.text) or _holds_ids(overlap)):
        return None
    if vocabulary.few_shot(keys) or any(use.gathered and use.kind != "message" for use in uses):
        return "prompt"
    if is_trial(file) or vocabulary.trial(keys) or re.search(r"\b(?:tests|vars|cases)\b", keys):
        return None
    if is_named_as_prompt(file):
        return "prompt" if overlap.kind == "config" or file.location.suffix == ".json" else "unknown"
    if vocabulary.prompt(keys) or re.search(r"doc_to_text|\bmessages\b", keys):
        return "prompt" if overlap.kind == "config" or is_read else None
    return "unknown" if overlap.kind == "config" and "example" in keys else None


def _holds_ids(overlap: Overlap) -> bool:
    return any(sighting.match.kind == "id" for sighting in overlap.sightings)


def keys_above(file: SourceFile, line: int) -> str:
    """The keys that lead to a line of YAML, TOML or indented JSON, innermost first."""
    text = file.lines[line - 1]
    depth, keys = len(text) + 1 if _KEY.match(text) else len(text) - len(text.lstrip(" -")) + 1, []
    for number in range(line - 1, max(-1, line - 2000), -1):
        if not (key := _KEY.match(file.lines[number])):
            continue
        if key[2]:
            keys.append(key[2])
            break
        if len(key[1]) < depth:
            depth = len(key[1])
            keys.append(key[3])
    return " ".join(keys)
