"""Keeps results between audits, under a hash of all that they depend on. It only ever saves time."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import MsgspecError, msgpack

from evalproctor.audit.cache_store import Store, open_store

T = TypeVar("T")
Item = TypeVar("Item")

_BATCH_SIZE = 300_000
"""Characters of source for one task of a worker."""
_FEWEST_BATCHES = 4
"""With less to do, starting processes costs more than it saves."""
_MISSING: Any = object()
_ENCODER = msgpack.Encoder(order="deterministic")
_active: ContextVar[tuple[int, Store] | None] = ContextVar("cache", default=None)


@contextmanager
def caching(inspected: Sequence[Path], *, enabled: bool = True) -> Iterator[None]:
    """Outside this block nothing is read from the cache or written to it."""
    store = open_store(inspected) if enabled else None
    token = _active.set((os.getpid(), store) if store else None)
    try:
        yield
    finally:
        _active.reset(token)
        if store:
            store.close()


def keep_nothing() -> None:
    """For a run in which computing had an effect that recalling its result would not have."""
    if active := _active.get():
        active[1].is_writing = False


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def remember(kind: str, key_parts: Sequence[object], compute: Callable[[], T], shape: Any = Any) -> T:
    """`compute()`, or what it gave before.

    `key_parts` must hold all that the result depends on but our own code: `file.digest`, settings and the
    like. `shape` is the result's type, which anything but plain lists, dicts and scalars needs.
    """
    return remember_each(kind, [key_parts], [compute], lambda work: work(), shape)[0]


def recall(kind: str, key_parts: Sequence[object], shape: type[T]) -> T | None:
    """What `remember` kept, if anything."""
    store = _store()
    key = store and _key(kind, key_parts)
    found = _recall(store, key, shape) if store and key else _MISSING
    return None if found is _MISSING else cast(T, found)


def remember_each(
    kind: str,
    key_parts: Sequence[Sequence[object]],
    items: Sequence[Item],
    compute: Callable[[Item], T],
    shape: Any = Any,
    *,
    sizes: Sequence[int] | None = None,
    prepare: Callable[[list[Item]], object] | None = None,
) -> list[T]:
    """`remember` for each item. Given the `sizes` of their texts, a large job goes to worker processes,
    for which `compute`, the items and the results must be picklable. `prepare` is told the items that
    will be computed in this process."""
    store = _store()
    keys = [_key(kind, parts) if store else None for parts in key_parts]
    results: list[T] = [_recall(store, key, shape) if store and key else _MISSING for key in keys]
    missing = [index for index, result in enumerate(results) if result is _MISSING]
    batches = _batches(missing, sizes) if sizes else [missing]
    if prepare and len(batches) < _FEWEST_BATCHES:
        prepare([items[index] for index in missing])
    computed = _compute_all(compute, [[items[index] for index in batch] for batch in batches])
    for index, result in zip(missing, computed, strict=True):
        results[index] = result
        if store and (key := keys[index]):
            _keep(store, key, result, shape)
    return results


def _store() -> Store | None:
    active = _active.get()
    # A forked worker must leave its parent's connection alone.
    return active[1] if active and active[0] == os.getpid() else None


def _key(kind: str, parts: Sequence[object]) -> bytes | None:
    try:
        return hashlib.sha256(_ENCODER.encode((kind, parts))).digest()
    except (UnicodeError, OverflowError):
        return None


@cache
def _decoder(shape: Any) -> "msgpack.Decoder[Any]":
    return msgpack.Decoder(shape)


def _recall(store: Store, key: bytes, shape: Any) -> Any:
    if (data := store.get(key)) is not None:
        with suppress(MsgspecError):
            return _decoder(shape).decode(data)
    return _MISSING


def _keep(store: Store, key: bytes, result: object, shape: Any) -> None:
    with suppress(MsgspecError, UnicodeError, OverflowError, RecursionError):
        data = msgpack.encode(result)
        # What would come back changed, such as a tuple as a list, is computed anew each time.
        if _decoder(shape).decode(data) == result:
            store.put(key, data)


def _batches(indexes: Sequence[int], sizes: Sequence[int]) -> list[list[int]]:
    batches: list[list[int]] = []
    size = _BATCH_SIZE
    for index in indexes:
        if size >= _BATCH_SIZE:
            batches.append([])
            size = 0
        batches[-1].append(index)
        size += sizes[index]
    return batches


def _compute_all(compute: Callable[[Item], T], batches: Sequence[list[Item]]) -> Iterator[T]:
    work = cast(Callable[[list[Item]], list[T]], partial(_compute_batch, compute))
    if len(batches) < _FEWEST_BATCHES:
        for batch in batches:
            yield from work(batch)
        return
    from evalproctor.core.executor import ordered_map

    done = 0
    # Where processes cannot be started, or one dies, the work is done here.
    with suppress(OSError, NotImplementedError):
        for result in ordered_map(work, batches, on_crash=work):
            done += 1
            yield from result
    for batch in batches[done:]:
        yield from work(batch)


def _compute_batch(compute: Callable[[Item], T], batch: list[Item]) -> list[T]:
    return list(map(compute, batch))
