"""Holds each of our scores to the certificates. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from evalproctor.certificates.backing import Backing, Figure
from evalproctor.certificates.claims import wording
from evalproctor.certificates.claims.names import Names, rulers_of, says
from evalproctor.certificates.claims.owners import Owners
from evalproctor.certificates.claims.passages import Document
from evalproctor.certificates.claims.reading import Reading, figures_meant, is_score, read
from evalproctor.certificates.claims.setting import Setting, settings
from evalproctor.core.findings import Severity

_MOST_FIGURES = 20_000
_SHOP_WINDOWS = {"title": "a title", "badge": "a badge", "metadata": "a model card's results"}
_MOST_LISTED = 4
_HELD_OUT = re.compile(r"\b(?:held[- ]?out|on (?:the|a|our) hold-?out)\b", re.IGNORECASE)
_NOT_HELD_OUT = re.compile(
    r"(?:\b(?:not|non|no|never|than)|n['\u2019]t)\b[^.;]{0,20}\bh[eo]ld", re.IGNORECASE
)


class Fault(NamedTuple):
    setting: Setting
    rule: str
    severity: Severity
    message: str
    help: str


def judge(
    document: Document, names: Names, coverage: Counter[str], *, marks: bool
) -> Iterator[tuple[Reading, Fault | None]]:
    """Each claim, with what is wrong with it. Adds to the document's gaps."""
    found = (setting for passage in document.passages for setting in settings(passage))
    readings = [read(setting, names) for setting in islice(found, _MOST_FIGURES)]
    if next(found, None):
        document.gaps.append(f"has over {_MOST_FIGURES:,} figures, and the rest were not read")
    readings = [reading for reading in readings if is_score(reading, names)]
    owners = Owners(readings, names)
    backed: dict[Hashable, list[Reading]] = defaultdict(list)
    for reading in readings:
        for place in (
            _places(reading.setting) if reading.matches and not _is_another_run(reading.setting) else ()
        ):
            backed[place].append(reading)
    for reading in readings:
        setting = reading.setting
        if marks and setting.is_marked:
            coverage["marked_figures"] += 1
            continue
        owner = owners.of(reading)
        if owner == "cited":
            coverage["cited_figures"] += 1
            continue
        coverage["claims"] += 1
        neighbours = (other for place in _places(setting) for other in backed[place])
        fault = _fault(reading, owner == "ours", neighbours, names)
        yield reading, fault
        if fault is None:
            coverage["backed_claims"] += 1
            if all(backing.assurance == "summary_only_legacy" for backing in reading.matches):
                coverage["summary-only_legacy_claims"] += 1


def _places(setting: Setting) -> Iterator[Hashable]:
    """Its sentence, and its column if it has one."""
    yield setting.passage, setting.sentence_start
    if setting.passage.table:
        yield setting.passage.table, setting.passage.column


def _fault(reading: Reading, is_ours: bool, neighbours: Iterable[Reading], names: Names) -> Fault | None:
    setting, matches = reading.setting, reading.matches
    if any(backing.lane == "headline" for backing in matches):
        return None
    if matches:
        return _diagnostic_fault(setting, matches[0])
    is_headline = is_ours and not _is_another_run(setting)
    if reading.equal and is_headline and not setting.figure.is_floor:
        backing = reading.equal[0]
        called = (
            f"not by {' or '.join(sorted(reading.rulers))}" if reading.rulers else "which is not said here"
        )
        message = f"{setting.text} on {backing.benchmark} was measured by {_ruler(backing)}, {called}"
        return Fault(setting, "contradicted-claim", "error", message, f"name the ruler of {_source(backing)}")
    if is_headline and (rivals := _contradicted(reading, neighbours, names)):
        listed = "; ".join(
            f"{shown(figure)} by {_ruler(backing)} in {_source(backing)}"
            for backing, figure in rivals[:_MOST_LISTED]
        )
        message = f"{setting.text} is not the certified score on {rivals[0][0].benchmark}: {listed}"
        advice = "state the certified figure, or certify the run that gave this one"
        return Fault(setting, "contradicted-claim", "error", message, advice)
    advice = "certify its run; if it is no score of yours, put `<!-- evalproctor: not-a-claim -->` after it"
    return Fault(setting, "unbacked-claim", "warning", f"no certificate backs {setting.text}", advice)


def _diagnostic_fault(setting: Setting, backing: Backing) -> Fault | None:
    reasons = "; ".join(backing.lane_reasons)
    what = f"{setting.text} is a diagnostic score" + (f" ({reasons})" if reasons else "")
    if place := _SHOP_WINDOWS.get(setting.passage.kind):
        advice = f"show a headline score here instead of {_source(backing)}"
        return Fault(setting, "diagnostic-claim", "error", f"{what}, and stands in {place}", advice)
    if backing.tuned_on and _is_called_held_out(setting):
        message = f"{setting.text} includes cases used for tuning, and is called held out"
        advice = "only a holdout's own claim, at least its threshold, is held out"
        return Fault(setting, "diagnostic-claim", "error", message, advice)
    labels = [wording.DIAGNOSTIC, wording.WITHDRAWN if "withdraw" in reasons else wording.SECOND_TRIES]
    places = [setting.near]
    if not _is_called_headline(setting):
        places += [setting.sequel, setting.passage.lead_in, *setting.passage.headings[:1]]
    if any(label.search(text) for label in labels for text in places):
        return None
    advice = f"call it diagnostic in its sentence, row, column or heading, as {_source(backing)} does"
    return Fault(setting, "diagnostic-claim", "error", f"{what}, and is not labelled as one", advice)


def _is_called_held_out(setting: Setting) -> bool:
    return any(
        _HELD_OUT.search(text) and not _NOT_HELD_OUT.search(text)
        for text in (setting.clause, setting.column, *setting.row[:1])
    )


def _is_called_headline(setting: Setting) -> bool:
    return any(
        wording.HEADLINE.search(text) and not wording.DIAGNOSTIC.search(text) for text in setting.labels
    )


def _is_another_run(setting: Setting) -> bool:
    """Whether the document itself sets the figure apart from its headline."""
    if wording.FORMER.search(setting.before) or setting.after.lstrip().startswith(("→", "->")):
        return True
    own = [setting.clause, setting.column, *setting.row[:1]]
    if not _is_called_headline(setting):
        own += [setting.before if setting.is_alone else "", *setting.passage.headings[:-1]]
        if wording.DIAGNOSTIC.search(setting.near if setting.is_alone else setting.clause):
            return True
    kinds = (wording.ANOTHER_RUN, wording.DIAGNOSTIC, wording.SECOND_TRIES)
    return any(kind.search(text) for kind in kinds for text in own)


def _contradicted(
    reading: Reading, neighbours: Iterable[Reading], names: Names
) -> list[tuple[Backing, Figure]]:
    """The headline scores that the figure claims to be; none if it may be some other measurement."""
    setting = reading.setting
    if not reading.names_benchmark:
        return []
    neighbours = list(neighbours)
    is_our_column = any(other.setting.passage is not setting.passage for other in neighbours)
    if not _is_plainly_labelled(reading, names, is_our_column):
        return []
    # A sentence or column that already states a certified score means something else by its other figures.
    stated = {
        _kind_of(backing)
        for other in neighbours
        if other.slices == reading.slices and not _is_called_headline(setting)
        for backing in other.matches
        if backing.lane == "headline" and backing in reading.backings
    }
    label = " ".join((setting.clause, *setting.row[:1]))
    if stated and not reading.rulers and not names.mentions(label) and names.unexplained(label):
        return []
    sizes = wording.SIZE.findall(" ".join(setting.labels[:3]))
    rivals = []
    for backing in reading.backings:
        known = " ".join((backing.benchmark, *backing.aliases, *(name for name, _ in backing.slices)))
        if (
            backing.lane == "headline"
            and reading.fits_ruler(backing)
            and not _is_in_another_language(setting, backing)
            and _kind_of(backing) not in stated
            and (not sizes or not wording.SIZE.search(known) or any(says(known, size) for size in sizes))
        ):
            rivals += [(backing, figure) for figure in figures_meant(backing, reading.slices)]
    if setting.figure.counts and "of" in setting.text:  # `28 of the 360` may count any part of a run.
        return [rival for rival in rivals if rival[1].n == setting.figure.counts[1]]
    return rivals


def _is_in_another_language(setting: Setting, backing: Backing) -> bool:
    def languages(text: str) -> set[int]:
        return {index for index, language in enumerate(wording.LANGUAGES) if language.search(text)}

    own = languages(backing.benchmark)
    said = next(filter(None, map(languages, (*setting.labels, *setting.passage.headings[:1]))), own)
    return bool(own) and not own & said


def _kind_of(backing: Backing) -> Hashable:
    return backing.benchmark, backing.system, rulers_of(backing)


def _is_plainly_labelled(reading: Reading, names: Names, is_our_column: bool) -> bool:
    """A word that no certificate knows may name a slice, a split or a metric that none covers."""
    setting = reading.setting
    aside = re.search(r"\(([^()]*)$", setting.before)
    if aside and names.unexplained(aside[1]) and not names.mentions(aside[1]):
        return False
    if setting.passage.kind == "metadata" or _is_called_headline(setting):
        return True
    if setting.is_tabular:
        pairs = list(zip(setting.row_headers, setting.row, strict=True))
        labels = [
            cell
            for at, (header, cell) in enumerate(pairs)
            if (at == 0 or names.mentions(cell) or wording.METRIC_COLUMN.search(header))
            and not wording.SYSTEM_COLUMN.search(header)
            and not names.is_us(cell)
        ]
        labels += [] if is_our_column or names.is_us(setting.column) else [setting.column]
        return not any(names.unexplained(label) for label in (*labels, setting.clause))
    if setting.passage.kind == "badge":
        return not names.unexplained(setting.clause)
    if wording.PART.search(setting.clause) and not reading.slices:
        return False
    if reading.is_benchmark_near:
        return True
    is_score_named = reading.rulers or reading.slices or wording.SCORE.search(setting.clause)
    return bool(is_score_named or names.is_us(setting.before)) and not wording.PART.search(setting.before)


def shown(figure: Figure) -> str:
    has_counts = (
        figure.n and figure.passed is not None and abs(figure.passed / figure.n - figure.score) < 1e-9
    )
    return f"{figure.score:.2%}".replace("0%", "%") + (f" ({figure.passed}/{figure.n})" if has_counts else "")


def _ruler(backing: Backing) -> str:
    return backing.ruler or backing.metric


def _source(backing: Backing) -> str:
    return f"`{backing.name}` ({backing.assurance})"
