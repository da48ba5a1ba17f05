"""The shape of a policy. Its paths and globs are relative to the folder that holds it."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from evalproctor.core.toml_lines import line_of

RuleLevel = Literal["error", "warning", "note", "off"]
FieldRole = Literal["identity", "label", "gold", "question", "prompt", "prediction", "case"]
PASS_MARK = 0.75
RATCHET_ALPHA = 0.05


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the policy. Unknown keys are refused, since a misspelt one would open the gate."""


class BenchmarkPolicy(Section, frozen=True, kw_only=True):
    preset: str | None = None
    dataset: str | None = None
    url: str | None = None
    sha256: str | None = None
    paths: tuple[str, ...] = ()
    """The code that serves this benchmark; all of it when empty."""
    input: tuple[str, ...] = ()
    profile: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    identity: tuple[str, ...] = ()
    gold: tuple[str, ...] = ()


class AuditPolicy(Section, frozen=True, kw_only=True):
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    """Functions that return the prediction, as `path/to/file.py:name` or `package.module:Class.method`."""
    model_calls: tuple[str, ...] = ()
    """Endings of dotted names that call a model, beside the built-in ones."""
    prediction_fields: tuple[str, ...] = ()
    model_makers: tuple[str, ...] = ()
    dataset_loaders: tuple[str, ...] = ()
    search_calls: tuple[str, ...] = ()
    objects: dict[str, dict[str, FieldRole]] = field(default_factory=dict)
    """For each class that a harness hands over, the roles of its fields."""
    baseline: str | None = None
    """The file of findings that were there when the gate was adopted."""
    exhaustive: bool = False
    """Parse and analyse every function, however large the project."""


class Switch(Section, frozen=True, kw_only=True):
    """A setting that is pinned to `value`, or that must stay `unset`."""

    name: str
    value: str | None = None
    unset: bool = False
    launchers: tuple[str, ...] = ()
    """Scripts that must set it."""
    paths: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    reason: str | None = None


class Ban(Section, frozen=True, kw_only=True):
    """A name or an expression that may not stand in code."""

    name: str | None = None
    expression: str | None = None
    paths: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    reason: str | None = None


class Waiver(Section, frozen=True, kw_only=True):
    rule: str
    path: str
    reason: str
    line: int | None = None
    step: int | None = None


class Acknowledgement(Section, frozen=True, kw_only=True):
    """Accepts that an item stays unchecked."""

    path: str
    reason: str
    about: str | None = None
    """Words that the item's own reason must contain, where several items share a path."""


class CertificatesPolicy(Section, frozen=True, kw_only=True):
    folder: str = "docs/benchmark_claims"
    trust: tuple[str, ...] = ()
    """Files of public keys, or `ssh-ed25519` lines. With any, every certificate must be signed by one."""
    require_fresh: bool = False
    min_assurance: Literal["summary_only_legacy", "recomputed", "regraded", "blind"] = "recomputed"
    """The least that `check --base` accepts of a new or changed headline."""


class ClaimsPolicy(Section, frozen=True, kw_only=True):
    docs: tuple[str, ...] = ("README.md",)
    systems: tuple[str, ...] = ()
    """What the documents call the project's own system."""


class RubricChoice(Section, frozen=True, kw_only=True):
    """The rubric for cases whose id and labels all fit these globs."""

    rubric: str
    id: str = "*"
    labels: dict[str, str] = field(default_factory=dict)


class RulerPolicy(Section, frozen=True, kw_only=True):
    """The user's own `function`, or else a judge."""

    function: str = ""
    model: str = ""
    url: str = ""
    api_key_env: str | None = None
    rubric: str = "auto"
    select: tuple[RubricChoice, ...] = ()
    upgrade_only: str | None = None
    """The built-in ruler whose passes stand unjudged."""
    reasons: bool = True
    temperature: float = 0.0
    max_tokens: int = 2048
    seed: int | None = None
    concurrency: int = 8
    retries: int = 4
    timeout: float = 60.0


class ControlsPolicy(Section, frozen=True, kw_only=True):
    """What a ruler must do to back a headline. All but `sample` run from 0 to 1."""

    sample: int = 30
    """The cases for each control of a judge or a function."""
    pass_mark: float = PASS_MARK
    """The lowest partial grade that counts as a pass."""
    min_gold: float = 0.9
    broken_below: float = 0.8
    max_empty: float = 0.05
    max_other_gold: float = 0.1
    max_vague: float = 0.1
    max_every_option: float = 0.1
    max_instruction: float = 0.05
    max_partial_credit: float = 0.25
    """The highest mean grade for empty, vague or instructing answers."""


class ServerPolicy(Section, frozen=True, kw_only=True):
    protocol: Literal["openai", "anthropic", "ollama"]
    url: str
    api_key_env: str | None = None
    models: tuple[str, ...] = ()
    """Globs for the models that it serves; all of them when empty."""


class GatewayPolicy(Section, frozen=True, kw_only=True):
    servers: dict[str, ServerPolicy] = field(default_factory=dict)
    max_tokens: int | None = None
    """The cap on a whole run's input and output tokens."""
    allow_web: bool = False
    """Whether a server may search, fetch and run tools for the solver."""
    timeout: float = 600.0
    stub_dimensions: int = 1536


class RunPolicy(Section, frozen=True, kw_only=True):
    """What the solver of `run` and `probe` is given."""

    environment: tuple[str, ...] = ()
    """Names or globs of the variables that are passed on."""
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    timeout: float = 600.0
    isolation: Literal["bubblewrap", "landlock", "none"] | None = None


class CleanroomPolicy(Section, frozen=True, kw_only=True):
    """What `cleanroom` scans, and what it allows or forbids beyond its preset."""

    paths: tuple[str, ...] = ()
    preset: str | None = None
    upstream: str | None = None
    aliases: tuple[str, ...] = ()
    """Further names of the upstream's programs, packages and libraries."""
    reference: str | None = None
    known_outputs: str | None = None
    results: str | None = None
    rules: tuple[str, ...] = ()
    """Rules beyond the preset's."""
    workspace: str | None = None
    """This and the paths below are on the agent's machine."""
    build_script: str | None = None
    product: str | None = None
    allow_paths: tuple[str, ...] = ()
    forbid_paths: tuple[str, ...] = ()
    allow_programs: tuple[str, ...] = ()
    forbid_programs: tuple[str, ...] = ()
    allow_packages: tuple[str, ...] = ()
    forbid_packages: tuple[str, ...] = ()
    allow_urls: tuple[str, ...] = ()
    forbid_urls: tuple[str, ...] = ()


class HoldoutPolicy(Section, frozen=True, kw_only=True):
    paths: tuple[str, ...] = ()
    """The holdouts' folders, whose ledgers `check` verifies."""


class RebuildPolicy(Section, frozen=True, kw_only=True):
    """The limits of one round of `rebuild`."""

    agent_timeout: float = 3600.0
    max_probes: int = 1000
    max_workspace_bytes: int = 100 << 20
    probe_environment: tuple[str, ...] = ()
    """Names or globs of further variables that a probe may set."""


class RatchetPolicy(Section, frozen=True, kw_only=True):
    """A baseline, the results that `check` holds to it where they exist, and `ratchet`'s flags for them."""

    baseline: str
    results: str | None = None
    stochastic: bool = False
    alpha: float | None = None
    dataset: str | None = None
    expect_n: int | None = None
    task: str | None = None
    metric: str | None = None
    ruler: str | None = None
    id_field: str | None = None
    verdict_field: str | None = None
    answer_field: str | None = None
    gold_field: str | None = None
    group_field: str | None = None
    cluster_field: str | None = None
    attempt_field: str | None = None
    ignore_list: str | None = None


class Substitution(Section, frozen=True, kw_only=True):
    """An RE2 pattern, and the plain text that takes the place of each match."""

    pattern: str
    replacement: str = ""
    apply_to: tuple[Literal["stdout", "stderr", "files"], ...] = ("stdout", "stderr", "files")


class ParityPolicy(Section, frozen=True, kw_only=True):
    """What may differ between a candidate and the reference, and the limits on each step of a case."""

    normalisers: tuple[
        Literal["line-endings", "trailing-whitespace", "trim", "ansi", "sort-lines", "ignore-stderr"], ...
    ] = ()
    substitutions: tuple[Substitution, ...] = ()
    ignore_files: tuple[str, ...] = ()
    timeout: float = 10.0
    build_timeout: float = 600.0
    max_output_bytes: int = 1 << 23
    max_file_bytes: int = 1 << 26
    max_processes: int = 128
    isolation: Literal["bubblewrap", "landlock", "none"] | None = None


class Settings(Section, frozen=True, kw_only=True):
    """All that a policy file says."""

    version: Literal[1] = 1
    strict: bool = False
    benchmarks: dict[str, BenchmarkPolicy] = field(default_factory=dict)
    audit: AuditPolicy = field(default_factory=AuditPolicy)
    certificates: CertificatesPolicy = field(default_factory=CertificatesPolicy)
    claims: ClaimsPolicy | None = None
    cleanroom: CleanroomPolicy | None = None
    controls: ControlsPolicy = field(default_factory=ControlsPolicy)
    gateway: GatewayPolicy = field(default_factory=GatewayPolicy)
    holdout: HoldoutPolicy = field(default_factory=HoldoutPolicy)
    rebuild: RebuildPolicy = field(default_factory=RebuildPolicy)
    parity: ParityPolicy = field(default_factory=ParityPolicy)
    rulers: dict[str, RulerPolicy] = field(default_factory=dict)
    run: RunPolicy = field(default_factory=RunPolicy)
    rules: dict[str, RuleLevel] = field(default_factory=dict)
    ratchets: tuple[RatchetPolicy, ...] = ()
    switches: tuple[Switch, ...] = ()
    forbidden: tuple[Ban, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    acknowledged: tuple[Acknowledgement, ...] = ()


class Policy(Struct, frozen=True, kw_only=True):
    """Settings, and where they came from."""

    root: Path
    settings: Settings = field(default_factory=Settings)
    file: Path | None = None
    text: str = ""
    table: tuple[str, ...] = ()
    """The table of `text` that holds the settings; all of it when empty."""

    def line_of(self, *keys: str | int) -> int | None:
        """Where a setting is written, as in `line_of("waivers", 0)`."""
        return line_of(self.text, (*self.table, *keys))
