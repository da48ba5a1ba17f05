"""The numbers in a text that could be scores, and what each equals at its printed rounding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from evalproctor.certificates.backing import Figure
from evalproctor.certificates.claims.wording import words

_COUNT = r"\d{1,3}(?:,\d{3}){1,3}|\d{1,9}"
_NUMBER = re.compile(
    r"(?<![\w.@#])(?<![A-Za-z\d]-)(?<!\d,)(?:"
    rf"(?<!/)(?P<passed>{_COUNT})(?: ?/ ?|\s(?:out\s)?of\s(?:the\s)?)(?P<n>{_COUNT})(?![\w/%]|[.,]\d)"
    r"|(?P<percent>\d{1,3}(?:[.,]\d{1,12})?)(?:\s?(?:±|\+/-)\s?[\d.]+)?\s?(?:%|per\s?cent\b)"
    r"|(?P<bare>\d\d,\d\d?|0,\d{2,17}|\d{1,3}(?:\.\d{1,17})?|\.\d{1,17})(?![\w%]|[.,]\d|-\w))",
    re.ASCII,
)
_BETWEEN_TWINS = re.compile(r"\s*(?:[a-z]+\s*){0,2}[(=]\s*|, or ", re.ASCII)
_NO_SCORE_BEFORE = words(
    r"(?:(?<![\w-])[+−]|(?:^|[\s(])-|[±Δ↑↓$€£¥]\s?|\+/-\s?|<=?\s?|≤\s?|top[- ]"
    r"|\b(?:by|within|under|below|less than|at most|up to|±)\s(?:(?:an|average|of|about|over|nearly)\s)*~?"
    r"|\b(?:gain|improvement|increase|drop|gap|difference|margin|delta|lift|reduction|threshold|target|goal"
    r"|version|temperature|ci|interval|p|alpha|std)s?(?:\s(?:of|is))?[\s:=(\[]*"
    r"|(?:提升|提高|增加|下降|降低|减少|高出|领先|相差|节省|低于|阈值|目标|区间|版本)[了约为是]*[\s:]*)$"
)
_NO_SCORE_AFTER = words(
    r"\s?(?:pp\b|p\.p\.|points?\b|pts?\b|percentage|个?百分点|[x×倍]|(?:ms|s|sec|seconds?|min|minutes?|h|hours?"
    r"|[kmgt]i?b|[kmb]|tokens?|usd|ci|confidence|wilson|credible|intervals?)\b|置信|秒|毫秒"
    r"|(?:(?!on\b|and\b|with\b)[a-z\d]+\s){0,2}(?:higher|lower|better|worse|more"
    r"|fewer|less|faster|slower|smaller|larger"
    r"|cheaper"
    r"|(?<=% )(?:above|below|ahead)|gains?|improvements?|increase|reduction|drop"
    r"|boost|savings?|relative|absolute|threshold)\b"
    r"|的?(?:提升|增益|下降))"
)
_RANGE = re.compile(
    r"\d[\d.]*%?(?:[-–~]|\s[–~]\s)\d[\d.]*%?|\[\s*\d[\d.]*%?\s*(?:,|to|-)\s*\d[\d.]*%?\s*\]"
    r"|\(\s*\d[\d.]*%?\s*(?:,|to|-)\s*\d[\d.]*%?\s*\)|between \d[\d.]*%? and \d[\d.]*%?"
    r"|(?:CI|interval|区间|bounds)[\s:,(\[a-z]{0,8}\d[\d.]*%?\s*(?:,|to|-|至|到)\s*\d[\d.]*%?"
)
_AT_LEAST = words(r"(?:>=?|≥|\b(?:over|above|more than|at least)|超过|高于)\s?$")
_LOOK = 60


@dataclass(frozen=True)
class Printed:
    start: int
    end: int
    form: Literal["percent", "counts", "bare"]
    number: str = ""
    counts: tuple[int, int] | None = None
    is_floor: bool = False
    """Written as `over 80%`."""

    @property
    def is_precise(self) -> bool:
        """Too exact to equal a certified score by chance."""
        return bool(self.counts) or len(self.number.replace(".", "").lstrip("0")) >= 3

    def equals(self, figure: Figure) -> bool:
        if self.counts:
            passed, n = self.counts
            if figure.n not in (None, n) or abs(figure.score * n - passed) > _count_slack(figure, n):
                return False
        if not self.number:
            return True
        value, half = float(self.number), 0.5 * 10.0 ** -len(self.number.partition(".")[2]) + 1e-9
        scales = (1, 100) if self.form == "bare" and value <= 1 and "." in self.number else (100,)
        return any(
            figure.score * scale >= value - 1e-9
            if self.is_floor
            else abs(figure.score * scale - value) <= half
            for scale in scales
        )


def _count_slack(figure: Figure, n: int) -> float:
    """A score with no counts of its own was itself rounded."""
    return 0.5 if figure.passed is None else 1e-6 * n


def printed_figures(text: str) -> list[Printed]:
    """`80.2% (401/500)` is one figure, and both its halves must be right."""
    found: list[Printed] = []
    for figure in _candidates(text):
        last = found[-1] if found else None
        if (
            last
            and bool(last.counts) != bool(figure.counts)
            and bool(last.number) != bool(figure.number)
            and _BETWEEN_TWINS.fullmatch(text, last.end, figure.start)
        ):
            end = figure.end + (text[figure.end : figure.end + 1] == ")")
            form = last.form if last.number else figure.form
            found[-1] = replace(
                last,
                end=end,
                form=form,
                number=last.number or figure.number,
                counts=last.counts or figure.counts,
            )
        else:
            found.append(figure)
    return found


def _candidates(text: str) -> Iterator[Printed]:
    for found in _NUMBER.finditer(text):
        start, end = found.span()
        left = max(0, start - _LOOK)
        before = " ".join(f"{text[left:start]}|".split())[:-1]
        if _NO_SCORE_BEFORE.search(before) or _NO_SCORE_AFTER.match(text, end):
            continue
        if any(span.start() <= start < span.end() for span in _RANGE.finditer(text, left, end + _LOOK)):
            continue
        if found["n"]:
            passed, n = (int(found[name].replace(",", "")) for name in ("passed", "n"))
            if passed <= n and n and not re.match(r"0\d", found["passed"]):
                yield Printed(start, end, "counts", counts=(passed, n))
        elif float(number := (found["percent"] or found["bare"]).replace(",", ".")) <= 100:
            is_floor = bool(_AT_LEAST.search(before)) or text[end : end + 1] == "+"
            yield Printed(start, end, "percent" if found["percent"] else "bare", number, is_floor=is_floor)
