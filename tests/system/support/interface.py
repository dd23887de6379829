# SPDX-License-Identifier: Apache-2.0
"""Checks replies against the types of a .varlink file, which are what the socket promises."""

import re
from collections import deque
from typing import Any

from support.paths import SOURCE

PLAIN = {"bool": (bool,), "int": (int,), "float": (float, int), "string": (str,)}


def _take_type(tokens: deque[str]) -> Any:
    """A name, a pair of "?" or "[]" and a type, a dict for a struct, or a set for an enum."""
    first = tokens.popleft()
    if first in ("?", "[]"):
        return first, _take_type(tokens)
    if first != "(":
        return first
    fields = {}
    while (name := tokens.popleft()) != ")":
        fields[name] = None
        if tokens[0] == ":":
            tokens.popleft()
            fields[name] = _take_type(tokens)
    return set(fields) if None in fields.values() else fields


class Interface:
    def __init__(self, name: str) -> None:
        text = (SOURCE / f"daemon/control/{name}.varlink").read_text()
        tokens = deque(re.findall(r"[\w.]+|\[\]|[?():]", re.sub("#.*", "", text))[2:])
        self.types = {}
        while tokens:
            keyword, member = tokens.popleft(), tokens.popleft()
            if keyword == "method":
                _take_type(tokens)
            self.types[member] = _take_type(tokens)

    def check(self, value: Any, kind: Any, place: str = "") -> None:
        """The name of a method stands for its reply. A member that is not declared is a mistake."""
        if isinstance(kind, tuple) and kind[0] == "?":
            if value is not None:
                self.check(value, kind[1], place)
        elif isinstance(kind, tuple):
            assert isinstance(value, list), place
            for item in value:
                self.check(item, kind[1], f"{place}[]")
        elif isinstance(kind, set):
            assert value in kind, place
        elif isinstance(kind, dict):
            assert value.keys() <= kind.keys(), place
            for name, field in kind.items():
                self.check(value.get(name), field, f"{place}.{name}")
        elif kind in PLAIN:
            assert type(value) in PLAIN[kind], place
        else:
            self.check(value, self.types[kind], place or kind)
