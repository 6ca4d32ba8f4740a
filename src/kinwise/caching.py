"""Results that are kept for as long as the object that they were computed from."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_on(owner: Callable[[Any], Any], size: int) -> Callable[[Function], Function]:
    """Keep a function's `size` latest results on `owner(first argument)`, by its other, positional arguments."""

    def decorate(function: Function) -> Function:
        slot = f"_cache of {function.__module__}.{function.__qualname__}"

        @wraps(function)
        def call(first: Any, *arguments: Any) -> Any:
            kept = vars(owner(first))
            # One lock for each owner, since cached functions call each other in either order.
            with kept.get("_cache lock") or kept.setdefault("_cache lock", threading.RLock()):
                results = kept.setdefault(slot, OrderedDict())
                if arguments not in results:
                    results[arguments] = function(first, *arguments)
                    if len(results) > size:
                        results.popitem(last=False)
                results.move_to_end(arguments)
                return results[arguments]

        return cast(Function, call)

    return decorate


def per_links(size: int) -> Callable[[Function], Function]:
    """For a function of a network that reads no label. Networks that differ only in their labels share the result."""
    return cached_on(lambda network: network.links, size)
