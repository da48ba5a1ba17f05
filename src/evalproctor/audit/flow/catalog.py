"""Answers questions about names, from `catalog.toml`, `frameworks.toml` and the policy's additions."""

import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from evalproctor.audit.flow import framework_data
from evalproctor.audit.flow.framework_data import Hook, Shape
from evalproctor.audit.flow.scopes import Scope
from evalproctor.core.names import split_name
from evalproctor.core.policy import AuditPolicy

_JUDGE_WORDS = frozenset(
    {"judge", "judges", "judging", "grader", "grade", "grading", "rubric", "autoeval", "autorater"}
)
_TRAINING_WORDS = frozenset(
    {
        "train",
        "training",
        "trainset",
        "fewshot",
        "shot",
        "shots",
        "demos",
        "demonstrations",
        "exemplars",
        "icl",
        "sft",
    }
)


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in any casing: `maxTokens` and `MAX_TOKENS` give the same two."""
    return tuple(split_name(name))


@lru_cache(maxsize=1 << 16)
def names_a_judge(name: str) -> bool:
    return not _JUDGE_WORDS.isdisjoint(words(name))


@lru_cache(maxsize=1 << 16)
def names_training_data(name: str) -> bool:
    return not _TRAINING_WORDS.isdisjoint(words(name)) and "zero" not in words(name)


@cache
def _built_in() -> dict[str, list[str]]:
    lists = tomllib.loads(files(__package__).joinpath("catalog.toml").read_text(encoding="utf-8"))
    return {key: [*names, *framework_data.listed(key)] for key, names in lists.items()}


class Endings:
    """Dotted names, matched by their ending."""

    def __init__(self, *names: str) -> None:
        self.names = names
        self._endings = tuple(f".{name}" for name in names)

    def __contains__(self, dotted: str) -> bool:
        return f".{dotted}".endswith(self._endings)


class Catalog:
    def __init__(self, policy: AuditPolicy) -> None:
        lists = _built_in()
        self.declared_model_calls = Endings(*policy.model_calls)
        self.model_calls = Endings(*lists["model_calls"], *policy.model_calls)
        self.model_makers = Endings(*lists["model_makers"], *policy.model_makers)
        self.search_calls = Endings(*lists["search_calls"], *policy.search_calls)
        self.index_calls = Endings(*lists["index_calls"])
        self.code_loaders = Endings(*lists["code_loaders"])
        self.dataset_loaders = Endings(*lists["dataset_loaders"], *policy.dataset_loaders)
        self.file_loaders = Endings(*lists["file_loaders"])
        self.model_verbs = frozenset(lists["model_verbs"])
        self.model_nouns = frozenset(lists["model_nouns"])
        self.solver_verbs = frozenset(lists["solver_verbs"])
        self.prompt_keys = frozenset(lists["prompt_keys"])
        self.bookkeeping_keys = frozenset(lists["bookkeeping_keys"])
        self.prediction_fields = frozenset((*lists["prediction_fields"], *policy.prediction_fields))
        self.answer_fields = frozenset(lists["answer_fields"])
        self.grade_words = frozenset(lists["grade_words"])
        self.id_aliases = lists["id_aliases"]
        self.gold_aliases = frozenset(lists["gold_aliases"])
        self.scoring_calls = Endings(*lists["scoring_calls"])
        self.example_makers = Endings(*lists["example_makers"])
        self.model_types = Endings(*lists["model_types"])
        self.tuning_keys = frozenset(lists["tuning_keys"])
        self.instruction_keys = frozenset(lists["instruction_keys"])
        self.shown_keys = frozenset(lists["shown_keys"])
        self.scorer_code_words = frozenset(lists["scorer_code_words"])
        self.shapes = tuple(framework_data.shapes(policy.objects))
        self.declared_shapes = {shape.name: shape for shape in self.shapes if "." not in shape.name}
        """Those that may be classes of the project."""
        self._shape_names = {shape.name.rpartition(".")[2] for shape in self.shapes}
        self._hooks: dict[Scope, Hook | None] = {}

    def shape(self, dotted: str) -> Shape | None:
        if dotted.rpartition(".")[2] not in self._shape_names:
            return None
        return next((shape for shape in self.shapes if shape.is_named(dotted)), None)

    def hook(self, scope: Scope) -> Hook | None:
        """How a framework calls this function, if one does."""
        if scope not in self._hooks:
            self._hooks[scope] = next((hook for hook in framework_data.hooks() if hook.fits(scope)), None)
        return self._hooks[scope]

    def names_a_model(self, name: str) -> bool:
        parts = words(name)
        return bool(parts) and (
            parts[-1] in self.model_nouns or parts[-2:] in (("llm", "client"), ("model", "client"))
        )
