"""Takes secrets and home folders out of a harness's settings, before they are shown or stored.

A secret is known by its name, its place in a URL or its shape. A bare password under an innocent name is not.
"""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from evalproctor.core.names import split_name

REDACTED = "[redacted]"
_ENOUGH_TO_JUDGE = 200


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_WORDS = _words(
    "password passwords passwd passphrase secret secrets credential credentials creds authorization cookie "
    "cookies apikey apikeys apitoken accesstoken authtoken accesskey secretkey privatekey pgpassword"
)
_SECRET_ENDINGS = _words("auth bearer jwt pat sig signature sas webhook")
_KINDS_OF_KEY = _words(
    "api access private auth app account admin master client consumer license licence signing encryption "
    "subscription service session ssh refresh bearer hf hub openai anthropic azure gemini google wandb"
)
# `eos_token` is a piece of text, and `api_key_env` says where a secret is kept.
_KINDS_OF_TEXT_TOKEN = _words(
    "bos eos eot eod pad padding unk sep cls mask stop start end begin special prefix suffix image video "
    "audio think thinking reasoning answer choice first last next new max min num per input output"
)
_ABOUT_A_SECRET = _words("env envar var variable file path dir name type mode method url header count length")
_COLUMN_KINDS = _words("answer input output target label id cache sort group primary metric score doc public")

_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.~-]{16,}")
_SHAPES = re.compile(
    r"""
    -----BEGIN\ [A-Z ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END\ [A-Z ]{1,60}-----|\Z)
    | (?<![A-Za-z0-9_-])(?:
        sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{16,} | [sr]k_(?:live|test)_\w{16,}
      | (?:hf|gsk|r8|gh[pousr]|npm|fw|api_org)_[A-Za-z0-9]{20,}
      | (?:github_pat|lsv2_[a-z]{2}|tgp_v1|wandb_v1)_[\w-]{20,}
      | (?:xai|pplx|csk)-[A-Za-z0-9]{30,} | (?:glpat|nvapi|tvly|pypi(?=-AgE))-[\w-]{20,} | xox[a-z]-[\w-]{10,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,} | ya29\.[\w.-]{20,} | dapi[0-9a-f]{32}
      | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
    )
    """,
    re.VERBOSE | re.ASCII,
)
# Each keeps its first group and loses the rest.
_PLACES = (
    re.compile(r"(://)(?:[^\s/?#\"',]+|[^\s/:@\"',]+:(?!\d+[/?#,])[^\s@\"']{1,200})(?=@[\w\[])"),
    re.compile(r"(\b[Bb]earer +)(?=[\w.~+/=-]{0,200}[\d_-]|[\w.~+/=-]{20})[\w.~+/=-]{6,}"),
    re.compile(r"((?<!\S)(?:-u|--user|--proxy-user)[ =][\"']?[\w.@-]*:)[^\s\"']+"),
    re.compile(r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
)
_NAMED = re.compile(
    r"(?<![\w.-])(?:(?P<flag>--?[A-Za-z][\w.-]*+)[ \t]+(?![-=])"
    r"|(?P<name>[\w.-]++)\\?[\"']?[ \t]*+(?P<sign>=|:(?!//))[ \t]*)"
)
_QUOTED = re.compile(r"""\\"(.*?)\\"|"((?:[^"\\]|\\.)*+)"|'([^']*+)'""")
_BARE = re.compile(r"(?:(?i:bearer|basic|token) +)?(?:[^\s,;&\"']|[,;&](?![\w.-]+=|[\s,;&\"']|\Z))+")
_LISTED = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
_REST_OF_HEADER = re.compile(r"[^\r\n\"']+")
_PLAIN_VALUE = re.compile(r"(?i:true|false|none|null)[)}\]]*|\$\{?[A-Z_]+\}?")
_HOME = re.compile(
    r"(?:(?<![\w.~/\\-])|(?<=file://))"
    r"(?:(?:(?:/[\w.-]+){0,3}?/(?:home\d?|Users)/[\w.@-]+|/root)(?![\w.@-])"
    r"|(?i:[A-Z]:[\\/]+Users[\\/]+)(?:[\w. -]{1,60}(?=[\\/])|[\w.-]+))"
)


def scrub(value: Any) -> Any:
    """A copy of a JSON value, with `[redacted]` for each secret and `~` for each home folder."""
    if isinstance(value, str):
        return _scrub_text(value)
    if isinstance(value, Mapping):
        return _scrub_object(value)
    if isinstance(value, list | tuple):
        return [
            _under(_name_before(value, index), item) if index else scrub(item)
            for index, item in enumerate(value)
        ]
    return value


def _scrub_object(members: Mapping[Any, Any]) -> dict[str, Any]:
    label = members.get("name", members.get("key"))  # As in {"name": "API_KEY", "value": ...}.
    scrubbed: dict[str, Any] = {}
    for key, item in members.items():
        shown = _scrub_text(str(key))
        while shown in scrubbed:
            shown += "'"
        scrubbed[shown] = _under(label if key == "value" and isinstance(label, str) else str(key), item)
    return scrubbed


def _name_before(items: Sequence[Any], index: int) -> str:
    """The flag before an argument, or the first half of a header's pair."""
    before = items[index - 1]
    if not isinstance(before, str) or not re.fullmatch(r"[\w.-]+", before):
        return ""
    is_flag = before.startswith("-") and not str(items[index]).startswith("--")
    return before if is_flag or len(items) == 2 else ""


def _under(name: str, value: Any) -> Any:
    if value is None or isinstance(value, bool) or value in ("", [], {}):
        return value
    return REDACTED if _is_secret(name, value) else scrub(value)


def _is_secret(name: str, value: object) -> bool:
    words = split_name(name)
    if not words or (isinstance(value, str) and _PLAIN_VALUE.fullmatch(value)):
        return False
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    is_opaque = isinstance(value, str) and bool(_OPAQUE.fullmatch(value))
    if last in _ABOUT_A_SECRET and not (last == "header" and before in ("auth", "authorization")):
        return False
    if _SECRET_WORDS.intersection(words) or last in _SECRET_ENDINGS:
        return True
    if last in ("pass", "pwd"):  # Also a verdict, and the working directory.
        return bool(before) and isinstance(value, str)
    for kind, word in pairwise(words):
        if kind in _KINDS_OF_KEY and word in ("key", "keys", "token", "tokens"):
            return word == last or not isinstance(value, int | float)
    if last == "token":
        return before not in _KINDS_OF_TEXT_TOKEN and not isinstance(value, int | float)
    if last == "key":
        return before not in _COLUMN_KINDS and (is_opaque or (bool(before) and name.isupper()))
    return is_opaque and "token" in words and not _KINDS_OF_TEXT_TOKEN.intersection(words)


def _scrub_text(text: str) -> str:
    text = _SHAPES.sub(REDACTED, text)
    for place in _PLACES:
        text = place.sub(rf"\1{REDACTED}", text)
    text = _scrub_named_values(text)
    home = os.path.expanduser("~").rstrip("/\\")
    if len(re.findall(r"[/\\]", home)) > 1 and home in text:
        text = re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", "~", text)
    return _HOME.sub("~", text)


def _scrub_named_values(text: str) -> str:
    """`name=value`, `"name": "value"`, `Name: value` and `--name value`, wherever they stand."""
    parts, done = [], 0
    for named in _NAMED.finditer(text):
        name = named["flag"] or named["name"]
        if named.start() < done or not _is_secret(name, "a1" * 8):  # Most names are no secret's at any value.
            continue
        start, end = _value_span(text, named, named.end() + _ENOUGH_TO_JUDGE)
        if start < end and _is_secret(name, text[start:end]):
            start, end = _value_span(text, named, len(text))
            parts += [text[done:start], REDACTED]
            done = end
    return "".join(parts) + text[done:]


def _value_span(text: str, named: re.Match[str], limit: int) -> tuple[int, int]:
    start = named.end()
    if quoted := _QUOTED.match(text, start, limit):
        return quoted.span(quoted.lastindex or 0)
    if text.startswith(('"', "'"), start):  # The closing quote was cut off.
        start += 1
    if named["sign"] == ":" and named["name"].lower().endswith(("authorization", "cookie")):
        found = _REST_OF_HEADER.match(text, start, limit)
    else:
        found = _LISTED.match(text, start, limit) or _BARE.match(text, start, limit)
    return found.span() if found else (start, start)
