"""Takes inline Markdown and HTML off a run of text, and takes its badges out."""

import html
import re
import unicodedata
from collections.abc import Mapping
from urllib.parse import unquote

from evalproctor.certificates.claims.passages import MARK, Traced

DIRECTIVE = re.compile(r"<!--\s*evalproctor\s*:\s*([\w-]*+)((?:(?!<!--).)*?)-->", re.DOTALL)
NOT_A_CLAIM = "not-a-claim"
_CODE = re.compile(r"(?<!`)(`+)(?!`)(.{1,500}?)(?<!`)\1(?!`)", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_HIDDEN = re.compile(r"<(pre|script|style)\b.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_TARGET = r"\((?:[^()]|\([^()]*\)){0,2000}\)"
_IMAGE = re.compile(
    rf"!\[(?P<alt>[^\]]{{0,500}})\](?:(?P<url>{_TARGET})|\[(?P<label>[^\[\]]*)\])?|<img\b[^<>]*>",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""\b(src|alt)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_MARK_NEXT = re.compile(rf"(?:\]{_TARGET}|</a>)?[ \t]*{MARK}")
_STATIC_BADGE = re.compile(r"/badge/([^?#\s)]*(?:\)[^?#\s]+)*)")
_BADGE_FIELD = re.compile(r"[?&;](?:label|message)=([^&#\s]*)")
_BADGE_COLOUR = re.compile(r"(?<!-)-(?!-)[^-]*$|/[a-z]+$|\.(?:svg|png)$")
_BADGE_SEPARATOR = re.compile(r"--|__|[-_/]")
_PERCENT_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_PLUS = re.compile(r"\+")
_BREAK = re.compile(r"<(?:br|/?(?:p|div|li|tr|summary|h[1-6]))\b[^<>]*>", re.IGNORECASE)
_CELL_END = re.compile(r"</t[dh]>", re.IGNORECASE)
_SYNTAX = re.compile(
    rf"\[\^[^\[\]]*\]|\]{_TARGET}|</?[A-Za-z][^<>]*>|https?://[!-~]+|[*`$]|~~|\\(?=[!-/:-@\[-`])"
    r"|(?<![^\W_])_+|_+(?![^\W_])"
)
_LINK_OPENING = re.compile(r"\[(?=[^\[\]]{0,500}\]\()")
_ENTITY = re.compile(r"&#?\w{1,10};")
_WIDE = re.compile(r"[\uff01-\uff5e\u00a0\u2009\u202f\u3000]")
_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]")
_HYPHEN = re.compile(r"[\u2010\u2011]")


def without_code(text: str) -> str:
    return _CODE.sub(lambda found: " " * len(found[0]), text)


def plain(source: Traced, references: Mapping[str, str]) -> tuple[Traced, list[tuple[Traced, bool]]]:
    """The text that a reader sees, and each badge's text with whether a comment marks it."""
    text = _without_commands(source).sub(_COMMENT, _mark_or_nothing).sub(_HIDDEN, " ")
    badges = [
        (badge, bool(_MARK_NEXT.match(text.text, image.end())))
        for image in _IMAGE.finditer(text.text)
        for badge in _badge(text, image, references)
    ]
    text = text.sub(_IMAGE, "").sub(_BREAK, "\v").sub(_CELL_END, " ").sub(_LINK_OPENING, "").sub(_SYNTAX, "")
    return _normal(text), badges


def _without_commands(source: Traced) -> Traced:
    """Inline code is read, since names and figures are often set in it, unless it is a command or markup."""
    blanked = _CODE.sub(
        lambda found: " " * len(found[0]) if re.search(r"<|=|--|!\[", found[2]) else found[0], source.text
    )
    return Traced(blanked, source.offsets)


def _mark_or_nothing(comment: re.Match[str]) -> str:
    directive = DIRECTIVE.match(comment[0])
    return MARK if directive and directive[1] == NOT_A_CLAIM else ""


def _normal(text: Traced) -> Traced:
    text = text.sub(_ENTITY, lambda found: html.unescape(found[0])).sub(_HYPHEN, "-")
    return text.sub(_INVISIBLE, "").sub(_WIDE, lambda found: _narrow(found[0]))


def _narrow(character: str) -> str:
    # A Chinese comma between two numbers must not become a decimal comma.
    return ", " if character == "，" else unicodedata.normalize("NFKC", character)


def _badge(text: Traced, image: re.Match[str], references: Mapping[str, str]) -> list[Traced]:
    """What the badge shows, then its alt text. A picture that is no badge gives nothing."""
    url = alt = Traced("", ())
    if image["alt"] is None:
        for found in _ATTRIBUTE.finditer(text.text, *image.span()):
            value = text.cut(*found.span(found.lastindex or 0))
            url, alt = (value, alt) if found[1].lower() == "src" else (url, value)
    else:
        alt = text.cut(*image.span("alt"))
        if image["url"]:
            url = text.cut(image.start("url") + 1, image.end("url") - 1)
        elif target := references.get(" ".join((image["label"] or image["alt"]).upper().split())):
            url = Traced(target, [text.offsets[image.start()]] * len(target))
    if not re.search(r"shields|badge", url.text, re.IGNORECASE):
        return []
    parts = [url.cut(*found.span(1)).sub(_PLUS, " ") for found in _BADGE_FIELD.finditer(url.text)]
    if static := _STATIC_BADGE.search(url.text):
        content = url.cut(*static.span(1)).sub(_BADGE_COLOUR, "")
        parts.append(content.sub(_BADGE_SEPARATOR, lambda found: found[0][1:] or " "))
    spaced = [piece for part in parts if part.text for piece in (part, Traced(" ", part.offsets[-1:]))]
    shown = Traced.join(spaced).sub(_PERCENT_ESCAPE, lambda found: unquote(found[0]))
    return [_normal(shown), _normal(alt)]
