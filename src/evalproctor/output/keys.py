"""JSON objects leave out the keys that do not apply."""


def present(**keys: object) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value is not None}
