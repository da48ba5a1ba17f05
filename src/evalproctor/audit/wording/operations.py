"""The library operations that the analysis knows, in Python's spelling and JavaScript's."""

from evalproctor.audit.wording.predicates import Match


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


TEXT_TESTS: dict[str, Match] = {
    **dict.fromkeys(names("includes contains __contains__ has count"), "contains"),
    **dict.fromkeys(names("startswith startsWith"), "starts"),
    **dict.fromkeys(names("endswith endsWith"), "ends"),
}
POSITIONS = names("find rfind indexOf lastIndexOf")
REGEX_MODULES = names("re regex re2")
REGEX_TESTS = names("search match fullmatch findall test exec")
SEARCHES = frozenset(TEXT_TESTS) | POSITIONS | REGEX_TESTS
REGEX_BUILDERS = names("compile RegExp")
QUANTIFIERS = {"any": "any", "some": "any", "all": "all", "every": "all"}
COUNTERS = names("len sum")
TRUTH_CASTS = names("bool Boolean")
PAIRS = names("items entries")

# These give back their operand in a form that holds the same wording.
SAME_WORDING_METHODS = names(
    "lower upper casefold strip lstrip rstrip title capitalize copy keys "
    "toLowerCase toUpperCase trim trimStart trimEnd"
)
SAME_WORDING_FUNCTIONS = names("str String list tuple set frozenset Set sorted reversed dict dedent escape")
RESHAPING_METHODS = SAME_WORDING_METHODS | names(
    "replace replaceAll translate split splitlines partition removeprefix removesuffix "
    "encode decode normalize slice substring"
)
RESHAPING_FUNCTIONS = SAME_WORDING_FUNCTIONS | names(
    "sub findall split join normalize unidecode unquote word_tokenize tokenize map filter"
)
FILLERS = names("format")
ON_LITERALS = SAME_WORDING_METHODS | PAIRS | FILLERS | names("values get split join")
ADDERS = names("append add insert push unshift write")

# The literals given to these are keys, patterns or separators, and never content.
LOOKUPS = (
    frozenset(TEXT_TESTS)
    | POSITIONS
    | REGEX_BUILDERS
    | (REGEX_TESTS - {"search"})
    | names(
        "get pop getattr hasattr getenv isinstance split rsplit partition strip lstrip rstrip index finditer "
        "strftime strptime group encode decode open range round min max removeprefix removesuffix sleep"
    )
)
REPORTERS = names("print pprint log debug info warn warning error exception critical echo exit skip")
