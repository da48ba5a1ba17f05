"""The places where an answer is made, and what counts as reaching them."""

from msgspec.structs import replace

from evalproctor.audit.flow import taints, values
from evalproctor.audit.flow.catalog import names_a_judge, words
from evalproctor.audit.flow.facts import Place
from evalproctor.audit.flow.state import Frame, Invocation, Standing
from evalproctor.audit.flow.taints import Taint, Taints, distinct
from evalproctor.audit.flow.values import Value, flatten, make, retaint
from evalproctor.syntax import ir

_HTTP_VERBS = frozenset({"post", "request", "Request", "stream"})
_NOT_ASKING = frozenset(
    {"encode", "decode", "embed", "tokenize", "format", "template", "log", "count", "parse"}
)


def asks_a_model(frame: Frame, call: Invocation) -> bool:
    """Whether a call of code that we cannot see sends its arguments to a model."""
    catalog = frame.engine.catalog
    if call.name in catalog.model_calls:
        return True
    verb = words(call.method)
    if not call.inputs or not _NOT_ASKING.isdisjoint(verb):
        return False
    if call.method in _HTTP_VERBS:
        return any(_is_a_request(frame, value) for value in call.inputs)
    if call.method[:1].isupper():
        return False
    is_verb = not catalog.model_verbs.isdisjoint(verb)
    if call.receiver and call.receiver.marks & values.MODEL:
        return is_verb or call.method == "__call__"
    owner = call.name.rpartition(".")[0].rpartition(".")[2]
    if is_verb and catalog.names_a_model(owner):
        return True
    if catalog.names_a_model(call.method) and call.method not in ("reader", "chain"):
        makes_one = verb[0] in (
            "get",
            "load",
            "make",
            "build",
            "create",
            "init",
            "set",
            "save",
            "add",
            "register",
        )
        return not makes_one and call.method != "judge" and call.method != "grader"
    if "messages" in call.keywords and (is_verb or "model" in call.keywords):
        return True
    if catalog.solver_verbs.isdisjoint(verb) or verb[0] in (
        "extract",
        "normalize",
        "check",
        "save",
        "get",
        "is",
    ):
        return False
    has_question = any(value.all_marks & values.QUESTION for value in call.inputs)
    return has_question or not catalog.prompt_keys.isdisjoint(call.keywords)


def _is_a_request(frame: Frame, payload: Value) -> bool:
    keys = {key for key, _ in payload.fields}
    return (
        not frame.engine.catalog.prompt_keys.isdisjoint(keys)
        or {"model", "input"} <= keys
        or "inputs" in keys
    )


def _model_input(frame: Frame, call: Invocation) -> Value:
    skipped = frame.engine.catalog.bookkeeping_keys
    parts = [*call.args, *(value for key, value in call.keywords.items() if key not in skipped)]
    for index, part in enumerate(parts):
        if values.is_table(part):
            kept = tuple((key, child) for key, child in part.fields if key not in skipped)
            parts[index] = make(part.taints, part.marks, kept, part.item)
        elif part.item and not values.is_table(part.item):
            parts[index] = values.element(part)  # A batch: each prompt is asked alone.
    if call.receiver:
        parts.append(make(tuple(taint for taint in call.receiver.all_taints if taint.influence != "value")))
    sent = flatten(*parts, *filter(None, [call.spread]))
    if sent.marks & values.TEST_SPLIT:
        return retaint(sent, lambda t: None if t.is_gold_value and t.flags & taints.DEVELOPMENT else t)
    return sent


def model_call(frame: Frame, call: Invocation) -> Value:
    """Notes what reaches the model, and returns its reply."""
    place, sent = frame.place(call.at), _model_input(frame, call)
    frame.meets_sink(place)
    named = frame.judging or names_a_judge(call.name)
    worded, has_candidate = bool(sent.marks & values.JUDGING), bool(sent.marks & values.ANSWER)
    has_gold = any(taint.is_gold_value and not taint.flags & taints.POOLED for taint in sent.taints)
    if (named and worded) or (has_candidate and has_gold and (named or worded)):
        graded(frame, make(tuple(t for t in sent.taints if t.flags & taints.PICKED), values.ANSWER), place)
        gold = (taint for taint in sent.taints if taint.is_gold_value)
        verdicts = distinct(taint.decide("verdict", place, "has a judge grade with it") for taint in gold)
        return make(verdicts, values.GRADE)
    standing: Standing = "solver"
    if named or (worded and (has_gold or has_candidate)):
        standing = "likely-judge"
    elif has_gold and (has_candidate or sent.marks & values.MAKES_TESTS):
        standing = "unclear"
    elif not sent.marks & values.TRAINING or sent.marks & values.QUESTION:
        solver_runs(frame, place, place)
    seen = []
    for taint in sent.taints:
        # An id in a prompt, as in the name of a case's file, tells the model nothing.
        if taint.flags & taints.INFORMED or (taint.kind == "identity" and taint.influence == "value"):
            continue
        if frame.optional and taint.kind == "gold" and not sent.marks & values.QUESTION:
            taint = taint.flagged(taints.OPTIONAL)
        frame.hit(taint, "model-input", place, standing)
        if standing != "solver":
            seen.append(taint.flagged(taints.INFORMED))
    return make(distinct(seen), 0 if has_gold and sent.marks & values.MAKES_TESTS else values.ANSWER)


def prompt(frame: Frame, place: Place, value: Value) -> None:
    """Text that a framework will send to the solver's model."""
    frame.meets_sink(place)
    sent = flatten(value)
    if frame.judging or (sent.marks & (values.ANSWER | values.JUDGING) and sent.has_gold):
        standing: Standing = "likely-judge" if frame.judging or sent.marks & values.JUDGING else "unclear"
    else:
        standing = "solver"
    for taint in sent.taints:
        is_plain_id = taint.kind == "identity" and taint.influence == "value"
        if not is_plain_id and not (taint.flags & taints.DEVELOPMENT and taint.is_gold_value):
            is_optional = frame.optional and taint.kind == "gold"
            frame.hit(
                taint.flagged(taints.OPTIONAL) if is_optional else taint, "model-input", place, standing
            )


def solver_runs(frame: Frame, here: Place, model: Place) -> None:
    """The code at `here` leads to the solver's model, so whatever decides that it runs is steering."""
    frame.summary.model_call = frame.summary.model_call or model
    for loop in frame.loops:
        loop.model_call = loop.model_call or model
    for taint in frame.control:
        if not taint.flags & taints.FILTERING:
            taint = taint.flagged(taints.OPTIONAL) if frame.optional and taint.kind == "gold" else taint
            frame.hit(taint.via(here, "decides whether this runs"), "model-call", model)


def read_as_grade(frame: Frame, taint: Taint, place: Place) -> Taint | None:
    """A reply that is tested against a fixed word is a grade, so its model was a judge."""
    frame.hit(taint, "skip", place)
    if taint.kind != "gold" or taint.influence != "value":
        return None
    return taint.decide("verdict", place, "reads a judge's verdict").flagged(taints.GUESSED)


def retrieval(frame: Frame, call: Invocation, *, is_search: bool) -> Taints:
    """Notes what steers a search or fills its index, and returns that."""
    place = frame.place(call.at)
    frame.meets_sink(place)
    # Ids and metadata stored beside a document serve the scorer; they do not change what is found.
    skipped = ("ids", "id", "metadata", "metadatas", "payload")
    parts = [*call.args, *(value for key, value in call.keywords.items() if key not in skipped)]
    given = flatten(*parts)
    steering = []
    for taint in given.taints if not frame.judging else ():
        if taint.is_decision or taint.is_gold_value:
            taint = taint.flagged(taints.OPTIONAL) if frame.optional and taint.kind == "gold" else taint
            steering.append(taint.decide("test", place, "searches with it") if taint.is_gold_value else taint)
            # A search for the gold alone may be a diagnosis. It is sure only if what it finds is used.
            is_unsure = is_search and taint.kind == "gold" and not given.marks & values.QUESTION
            frame.hit(taint.flagged(taints.GUESSED) if is_unsure else taint, "retrieval", place)
    return distinct(steering)


def loads_code(frame: Frame, at: ir.Span, name: Value) -> None:
    place = frame.place(at)
    frame.summary.has_effects = True
    for taint in name.all_taints:
        if taint.kind == "identity" and not taint.flags & taints.INFORMED:
            frame.meets_sink(place)
            taint = taint.flagged(taints.GUESSED) if _names_scorer_code(frame, taint, place) else taint
            frame.hit(taint if taint.decided else replace(taint, decided=place), "code", place)


def _names_scorer_code(frame: Frame, taint: Taint, place: Place) -> bool:
    """Whether the lines that build a module's name speak of a reference, a checker or a scratch file."""
    steps = [place] if taint.trail.place.file is not place.file else [place, taint.trail.place]
    lines = (line for step in steps for line in place.file.lines[step.at[0] - 1 : step.at[2]])
    spelt = words(" ".join(line.partition("#")[0] for line in lines).replace("ground_truth", "groundtruth"))
    return not frame.engine.catalog.scorer_code_words.isdisjoint(spelt)


def is_entailment(frame: Frame, key: str) -> bool:
    """Beside a premise, a hypothesis is an input and no prediction."""
    if key != "hypothesis":
        return False
    first, _, last, _ = frame.scope.node.at
    return any("premise" in line for line in frame.scope.file.lines[first - 1 : last])


def stored(frame: Frame, at: ir.Span, key: str, value: Value, *, beside_an_id: bool = False) -> None:
    """A value is put under a key, which may be a prediction's."""
    catalog = frame.engine.catalog
    if value.marks & values.ANSWER:
        frame.engine.notes.own_answer_fields.add(key)
    if key in catalog.prediction_fields and not is_entailment(frame, key):
        prediction(frame, frame.place(at), value)
    elif value.taints and not catalog.grade_words.isdisjoint(words(key)[-1:]):
        for taint in value.taints:
            if taint.flags & taints.INFORMED:
                read_as_grade(frame, taint, frame.place(at))
    elif beside_an_id and key in catalog.answer_fields and not value.has_gold:
        certain = retaint(value, lambda taint: None if taint.flags & taints.INFORMED else taint)
        if value.marks & (values.ANSWER | values.AUTHORED) or key == "answer":
            prediction(frame, frame.place(at), certain)


def prediction(frame: Frame, place: Place, value: Value) -> None:
    frame.meets_sink(place)
    found = list(value.taints if values.is_table(value) else value.all_taints)
    if value.marks & values.AUTHORED and not value.marks & values.ANSWER:
        found += [
            taint
            for taint in frame.control
            if taint.kind == "identity" and not taint.flags & taints.FILTERING
        ]
    for taint in found:
        if taint.flags & taints.INFORMED:
            frame.hit(taint, "prediction", place)
        elif taint.is_gold_value:
            is_doubtful = taint.flags & taints.UNTRACED or frame.judging
            frame.hit(taint.flagged(taints.GUESSED) if is_doubtful else taint, "prediction", place)
        elif taint.influence == "value" or taint.flags & taints.FILTERING:
            continue
        elif taint.kind != "gold" or taint.flags & taints.PICKED:
            frame.hit(taint, "prediction", place)
        elif taint.influence == "test" and not value.all_marks & values.ANSWER:
            frame.hit(taint.flagged(taints.GUESSED), "prediction", place)


def graded(frame: Frame, value: Value, place: Place) -> None:
    """Whatever is compared with gold serves as the prediction."""
    for taint in value.taints:
        is_stored_answer = (
            taint.kind == "identity" and taint.influence == "lookup" and value.marks & values.ANSWER
        )
        if taint.flags & (taints.INFORMED | taints.PICKED) or is_stored_answer:
            frame.hit(taint, "prediction", place)


def rewrites(frame: Frame, at: ir.Span, old: Value, new: Value) -> None:
    """A variable that held the model's answer gets another text."""
    if not old.marks & values.ANSWER or not new.marks & (values.ANSWER | values.AUTHORED) or frame.judging:
        return
    for taint in frame.control:
        if taint.kind == "identity" and not taint.flags & taints.FILTERING:
            frame.hit(taint.flagged(taints.GUESSED), "rewrite", frame.place(at))
