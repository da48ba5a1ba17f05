"""Reads a manifest with its evidence. A claim that breaks a rule backs nothing."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from evalproctor.benchmark.model import Fingerprints
from evalproctor.certificates.backing import Backing
from evalproctor.certificates.encoding import parse
from evalproctor.certificates.legacy import rules
from evalproctor.certificates.legacy.model import Claim, Summary, figure_of, parts
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import is_inside, relative, repository_top
from evalproctor.core.text import decode

RULE = "legacy-manifest"
_LARGEST_SUMMARY = 16 * 2**20


def is_manifest(document: dict[str, Any]) -> bool:
    return isinstance(document, dict) and "claims" in document and "predicateType" not in document


def read_manifest(
    path: Path, document: dict[str, Any], dataset: Fingerprints | None = None, within: Path | None = None
) -> tuple[list[Backing], list[Finding], list[Unchecked]]:
    """Its sound claims, its faults, and the captured fingerprints that `dataset` could not be held to.

    No evidence is read from outside `within`.
    """
    shown, benchmark, claims = relative(path), document.get("benchmark"), document.get("claims")
    if not (isinstance(benchmark, str) and benchmark.strip() and isinstance(claims, dict) and claims):
        return [], [_finding(path, None, "a manifest needs a `benchmark` and at least one of `claims`")], []
    backings, findings, unchecked = [], [], []
    for name, entry in claims.items():
        try:
            claim = msgspec.convert(entry, Claim)
        except msgspec.ValidationError as error:
            findings.append(_finding(path, name, str(error)))
            continue
        summaries, faults = _evidence(path, claim, within)
        for digest in filter(None, map(rules.captured_ids, summaries)) if dataset else ():
            if dataset and (why := rules.why_incomparable(claim, dataset)):
                unchecked.append(Unchecked(shown, f"the fingerprint of `{name}` was not checked: {why}"))
            elif dataset and digest != dataset.sample_ids_sha256:
                faults.append("its `sample_ids_sha256` is not that of the dataset's cases")
        findings += [_finding(path, name, fault) for fault in faults]
        if not faults:
            backings.append(_backing(shown, name, benchmark, claim, summaries))
    return backings, findings, unchecked


def _backing(path: str, name: str, benchmark: str, claim: Claim, summaries: list[Summary]) -> Backing:
    slices = {part: figure_of(passed, n) for one in summaries for part, passed, n, _ in parts(one, claim)}
    return Backing(
        path=path,
        name=name,
        benchmark=benchmark,
        metric=claim.ruler,
        ruler=claim.ruler,
        lane="headline" if claim.publishable_headline else "diagnostic",
        lane_reasons=rules.lane_reasons(claim, summaries),
        assurance="summary_only_legacy",
        figure=figure_of(claim.pass_count, claim.sample_count),
        slices=tuple(slices.items()),
    )


def _evidence(manifest: Path, claim: Claim, within: Path | None) -> tuple[list[Summary], list[str]]:
    summaries, faults = [], list(rules.claim_faults(claim))
    for item in claim.evidence:
        if item.status != "tracked":
            continue
        try:
            summaries.append(_read_summary(manifest, item.path, within))
        except InputError as error:
            faults.append(f"its evidence `{item.path}` {error.message}")
        else:
            found = rules.summary_faults(claim, summaries[-1])
            faults += [f"its evidence `{item.path}` {fault}" for fault in found]
    return summaries, faults


def _read_summary(manifest: Path, written: str, within: Path | None) -> Summary:
    files = (
        start / way
        for start, way in _places(manifest, written)
        if os.path.isfile(start / way) and is_inside(start / way, within or start)
    )
    file = next(files, None)
    if file is None:
        raise InputError("is not a file of the project")
    try:
        if file.stat().st_size > _LARGEST_SUMMARY:
            raise InputError("is too large to be a summary")
        summary = parse(decode(file.read_bytes()).encode(errors="surrogatepass"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if not isinstance(summary, dict):
        raise InputError("is not a JSON object")
    return summary


def _places(manifest: Path, written: str) -> Iterator[tuple[Path, PurePosixPath]]:
    """Each folder that evidence may lie in, with the way from there.

    Evidence is named from the project's top, which a manifest does not state and a copy may have lost.
    """
    path = PurePosixPath(written.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        return
    folder = Path(os.path.abspath(manifest)).parent
    top = repository_top(folder)
    for above in (folder, *folder.parents):
        if above in (top, folder) or (above / path).is_relative_to(folder):
            yield above, path
        if above == top:
            break
    if top is None:
        yield Path(), path
    yield from ((folder, PurePosixPath(*path.parts[start:])) for start in range(1, len(path.parts)))


def _finding(path: Path, claim: str | None, fault: str) -> Finding:
    return Finding(
        rule=RULE,
        severity="error",
        message=f"the claim `{claim}` backs nothing: {fault}" if claim else fault,
        path=relative(path),
        line=_line_of(path, claim) if claim else None,
        help="restore what the run gave, or certify the run again from its rows",
    )


def _line_of(path: Path, key: str) -> int | None:
    try:
        text = decode(path.read_bytes())
    except (OSError, InputError):
        return None
    found = re.search(rf'"{re.escape(key)}"\s*:', text)
    return text.count("\n", 0, found.start()) + 1 if found else None
