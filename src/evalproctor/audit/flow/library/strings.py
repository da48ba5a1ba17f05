"""Calls that build, cut and serialise text."""

from evalproctor.audit.flow import memory, sources, taints, text, values
from evalproctor.audit.flow.library.registry import FUNCTIONS, METHODS, models
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.values import (
    Value,
    flatten,
    sequence,
)
from evalproctor.syntax import ir


@models(FUNCTIONS, "str repr dumps pformat safe_dump")
@models(METHODS, "to_json model_dump_json to_string to_markdown")
def _serialise(frame: Frame, call: Invocation, first: Value) -> Value:
    first = memory.as_text(frame, first, call.at) if call.method == "str" else first
    first = sources.serialise(frame, first, call.at)
    # A request body keeps its shape, so that the call which posts it can be recognised.
    return first if call.method == "dumps" and values.is_table(first) else text.same_text(first)


@models(
    FUNCTIONS, "dedent cleandoc md5 sha1 sha256 blake2b hash crc32 b64encode b64decode quote basename escape"
)
@models(
    METHODS, "lower upper casefold strip lstrip rstrip title capitalize encode decode hexdigest digest zfill"
)
@models(METHODS, "resolve absolute as_posix expanduser with_suffix translate")
def _same_text(frame: Frame, call: Invocation, first: Value) -> Value:
    return first if call.method == "encode" and values.is_table(first) else text.same_text(first)


@models(METHODS, "split rsplit splitlines partition rpartition groups")
@models(FUNCTIONS, "splitext")
def _split(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(text.piece(first))


@models(METHODS, "group removeprefix removesuffix")
def _piece(frame: Frame, call: Invocation, first: Value) -> Value:
    return text.piece(first)


@models(METHODS, "replace")
def _replace(frame: Frame, call: Invocation, first: Value) -> Value:
    if len(call.args) < 2 or call.args[1].text is not None:
        return text.same_text(first)
    return text.combine(frame, call.at, [first, call.args[1]])


@models(METHODS, "format format_map substitute safe_substitute render format_messages format_prompt")
def _format(frame: Frame, call: Invocation, first: Value) -> Value:
    return text.fill(frame, call, first)


@models(FUNCTIONS, "Template from_template")
def _template(frame: Frame, call: Invocation, first: Value) -> Value:
    return first


@models(FUNCTIONS, "from_messages")
def _messages_template(frame: Frame, call: Invocation, first: Value) -> Value | None:
    """A chat template written out as pairs of role and text is one template."""
    listed = call.node.args[0] if call.node and call.node.args else None
    if not isinstance(listed, ir.Items):
        return None
    texts = [pair.items[-1] if isinstance(pair, ir.Items) and pair.items else pair for pair in listed.items]
    return text.combine(frame, call.at, [frame.evaluate(part) for part in texts])


@models(FUNCTIONS, "join Path PurePath")
@models(METHODS, "join joinpath")
def _join(frame: Frame, call: Invocation, first: Value) -> Value:
    whole = flatten(first, *call.args)
    return whole if len(call.args) == 1 and call.method == "Path" else text.flag_ids(whole, taints.EMBEDDED)
