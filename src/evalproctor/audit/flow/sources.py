"""Decides when a read is a read of the dataset's id, label or gold.

A distinctive name counts anywhere. A common one (`id`, `answer`) counts only on something shown to be a case.
"""

from msgspec.structs import replace

from evalproctor.audit.flow import sinks, taints, values
from evalproctor.audit.flow.catalog import names_training_data
from evalproctor.audit.flow.framework_data import Shape
from evalproctor.audit.flow.state import Frame, Instance
from evalproctor.audit.flow.taints import Taint, Trail
from evalproctor.audit.flow.values import Value, add, inherit, make, with_root
from evalproctor.audit.flow.vocabulary import ClassedField, split_named
from evalproctor.core.policy import FieldRole
from evalproctor.syntax import ir

_ANSWER_PARAMS = frozenset(
    {"response", "completion", "candidate", "candidates", "predictions", "preds", "responses"}
)
_NOT_A_CASE = values.ANSWER | values.TRAINING | values.OPTION
_ROW_READERS = frozenset({"iterrows", "itertuples", "apply", "assign", "to_dict", "add_column"})
ROLE_MARKS = {
    "question": values.QUESTION,
    "prompt": 0,
    "prediction": values.ANSWER,
    "case": values.RECORD,
    "model": values.MODEL,
}


def recognise(frame: Frame, name: str, value: Value) -> Value:
    """Marks a variable's value by how this function uses it."""
    if not value.marks & values.TRAINING and names_training_data(name) and not value.marks & values.DATASET:
        value = add(value, marks=values.TRAINING)
    if value.marks & (values.RECORD | values.ANSWER) or value.refs or value.const is not values.UNKNOWN:
        return value
    keys = frame.engine.program.keys_used(frame.scope, name)
    if not keys:
        return value
    vocabulary = frame.engine.vocabulary
    if not vocabulary.questions.isdisjoint(keys):
        return add(value, marks=values.RECORD | values.ASKED)
    if not vocabulary.record_keys.isdisjoint(keys) or (
        value.marks & values.LOADED and not vocabulary.loose_questions.isdisjoint(keys)
    ):
        return add(value, marks=values.RECORD)
    is_read_by_row = value.marks & values.LOADED and not _ROW_READERS.isdisjoint(keys)
    if is_read_by_row and any(vocabulary.questions & read for read in frame.scope.keys_read.values()):
        return add(value, marks=values.RECORD)
    return value


def _role(frame: Frame, owner: Value, key: str) -> FieldRole | None:
    declared = frame.engine.catalog.declared_shapes
    for ref in owner.refs:
        shape = declared.get(ref.cls.name) if declared and isinstance(ref, Instance) else ref
        if isinstance(shape, Shape) and (role := dict(shape.roles).get(key)):
            return role
    return None


def _read_by_role(frame: Frame, role: FieldRole, key: str, value: Value, at: ir.Span) -> Value:
    if role != "identity" and role != "label" and role != "gold":
        return add(value, marks=ROLE_MARKS[role])
    if value.marks & values.TRAINING:
        return value
    return add(value, (source(frame, ClassedField(role, key, True), at),))


def read_field(
    frame: Frame, owner: Value, key: str, known: Value | None, at: ir.Span, base: str | None
) -> Value:
    """`owner[key]`, where `known` is what the code was seen to put there and `base` is the owner's name."""
    if owner.refs and (role := _role(frame, owner, key)):
        return _read_by_role(frame, role, key, inherit(known, owner), at)
    vocabulary, catalog = frame.engine.vocabulary, frame.engine.catalog
    field = vocabulary.fields.get(key)
    is_question = key in vocabulary.questions or (
        key in ("input", "prompt", "query") and bool(owner.marks & values.RECORD)
    )
    if owner.taints:
        owner = _opened(owner, selects_cases=bool(field) or is_question, is_question=is_question)
    value = inherit(known, owner)
    if known is None and owner.item and owner.marks & values.LOADED:  # One split of a mapped dataset.
        if names_training_data(key):
            value = values.retaint(owner, lambda taint: None)
        elif split_named(key):
            value = owner
    if is_question:
        return add(value, marks=values.QUESTION)
    if key in catalog.prediction_fields and not field and not sinks.is_entailment(frame, key):
        return add(value, marks=values.ANSWER)
    if key in vocabulary.gold_parents:
        value = add(value, marks=values.GOLD_PARENT)
    elif key == "metadata":
        value = add(value, marks=owner.marks & values.RECORD)
    elif names_training_data(key):
        # Worked examples are of the same class as the case that they serve, so whose gold it is is a guess.
        value = values.retaint(value, lambda t: t.flagged(taints.GUESSED) if t.kind == "gold" else t)
        value = add(value, marks=values.TRAINING)
    if not field and owner.marks & (values.LOADED | values.RECORD) == values.LOADED:
        value = add(value, marks=split_named(key))
    if field is None:
        is_reply = known is None and key in catalog.answer_fields and owner.marks & values.LOADED
        return add(value, marks=values.ANSWER) if is_reply and key != "answer" else value
    siblings = frame.scope.keys_read.get(base or "", set())
    if field.name in catalog.answer_fields and not catalog.gold_aliases.isdisjoint(siblings):
        return add(value, marks=values.ANSWER)  # The gold has another name here, so this is a result row.
    flags = _evidence(frame, field, owner, known)
    if flags is None:
        return value
    if field.kind == "gold" and owner.marks & values.SPLITS == values.DEV_SPLIT:
        flags |= taints.DEVELOPMENT
    return add(value, (source(frame, field, at, flags),))


def _opened(owner: Value, *, selects_cases: bool, is_question: bool) -> Value:
    """The taints of a whole that still hold for one named part."""
    kept = []
    for taint in owner.taints:
        if taint.kind != "gold" and taint.influence == "value":
            continue
        if (selects_cases and taint.flags & taints.FILTERING) or (
            is_question and taint.flags & taints.WRAPPED
        ):
            continue
        kept.append(taint.flagged(taints.GUESSED) if taint.flags & taints.WRAPPED else taint)
    return with_root(owner, taints.distinct(kept), owner.marks)


def _evidence(frame: Frame, field: ClassedField, owner: Value, known: Value | None) -> int | None:
    """The flags of the source that this read is, or None if it is none."""
    marks = owner.marks
    if marks & _NOT_A_CASE:
        return None
    if known is not None:
        is_open = not known.all_taints and known.const is values.UNKNOWN and not known.marks & values.AUTHORED
        if not is_open or known.all_marks & _NOT_A_CASE or field.kind == "label":
            return None
    is_record = bool(marks & values.RECORD) or _declares_a_case(frame, owner)
    if field.distinctive:
        return taints.GUESSED if field.is_alias and not is_record else 0
    if field.nested and marks & values.GOLD_PARENT:
        return 0
    if field.nested and not marks & values.RECORD:
        return None
    if marks & values.DATASET and marks & values.LOADED:
        return 0 if is_record or field.kind == "gold" else taints.GUESSED
    if is_record:
        return taints.UNTRACED | (0 if marks & values.LOADED else taints.BY_SIBLINGS)
    if marks & values.LOADED and known is None:
        return taints.UNTRACED | taints.GUESSED
    return None


def _declares_a_case(frame: Frame, owner: Value) -> bool:
    record_keys = frame.engine.vocabulary.record_keys
    return any(
        isinstance(ref, Instance) and not record_keys.isdisjoint(ref.cls.declared) for ref in owner.refs
    )


def source(frame: Frame, field: ClassedField, at: ir.Span, flags: int = 0, verb: str = "reads") -> Taint:
    place = frame.place(at)
    frame.engine.notes.sources.add(place)
    frame.has_read_a_source = True
    if field.is_flag:
        flags |= taints.TELLING
    return Taint(field.kind, field.name, place, Trail(place, f"{verb} `{field.name}`"), flags)


def named_id(frame: Frame, name: str, value: Value, at: ir.Span) -> Value:
    """A variable with the id's own distinctive name holds the id, though it came from a file's name."""
    field = frame.engine.vocabulary.fields.get(name)
    if not field or field.kind != "identity" or not field.distinctive or value.all_taints:
        return value
    if value.const is not values.UNKNOWN or value.marks & (values.AUTHORED | values.ANSWER):
        return value
    return add(value, (source(frame, field, at, verb="holds"),))


def uncalled_param(frame: Frame, param: ir.Param, value: Value) -> Value:
    """A parameter of a function whose callers are out of sight: its name is all that there is to go by."""
    vocabulary = frame.engine.vocabulary
    if param.name in vocabulary.questions:
        return add(value, marks=values.QUESTION)
    field = vocabulary.fields.get(param.name)
    if field is None:
        is_answer = param.name in frame.engine.catalog.prediction_fields or param.name in _ANSWER_PARAMS
        return add(value, marks=values.ANSWER) if is_answer else value
    if field.kind != "gold" or field.nested:
        return value
    if field.distinctive:
        flags = taints.GUESSED if field.is_alias else 0
    elif frame.engine.catalog.gold_aliases & frame.params:
        return add(value, marks=values.ANSWER)
    elif vocabulary.questions & frame.params and field.name not in frame.engine.catalog.answer_fields:
        flags = taints.BY_SIBLINGS | taints.UNTRACED
    else:
        return value
    return make((source(frame, field, param.at, flags, "receives"),))


def serialise(frame: Frame, value: Value, at: ir.Span) -> Value:
    """A whole case turned into text shows its gold too."""
    wanted = values.RECORD | values.LOADED
    if value.marks & wanted != wanted or value.marks & _NOT_A_CASE:
        return value
    if not value.marks & (values.ASKED | values.DATASET):
        return value
    vocabulary = frame.engine.vocabulary
    exposed = (source(frame, vocabulary.fields[name], at) for name in vocabulary.exposed_gold(value))
    note = "turns the whole case into text"
    flags = taints.UNTRACED if value.marks & values.DATASET else taints.UNTRACED | taints.GUESSED
    found = tuple(replace(taint, flags=flags, trail=Trail(taint.origin, note)) for taint in exposed)
    return add(value, found, values.QUESTION)
