"""Finds the calls of some Rust macros, also inside the file's own `macro_rules!`."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....ir.text.tokens import ParseError
from .source import Item, Items, Source, mapped, split, text_of

_MOST_EXPANSIONS = 100  # for one call in the file

_Arms = list[tuple[Items, Items]]


def macro_calls(source: Source, items: Items, names: Collection[str]) -> Iterator[tuple[Item, str, Item | ParseError]]:
    """Each with the call in the file that it comes from, the macro's name, and the arguments."""
    own: dict[str, _Arms] = {}
    for place, name, group in _calls(items, own, names):
        pending, expansions = [(name, group)], 0
        while pending:
            name, group = pending.pop()
            try:
                source.require_whole(group)
                if name in names:
                    yield place, name, group
                elif (expansions := expansions + 1) > _MOST_EXPANSIONS:
                    pending.clear()
                    raise source.error(f"{name}! expands more than {_MOST_EXPANSIONS} times", place)
                elif (body := _expanded(source, own[name], group.items)) is not None:
                    pending += [call[1:] for call in _calls(body, own, names)][::-1]
                else:
                    raise source.error(f"no arm of {name}! fits; a repetition, $(...), is not expanded", place)
            except ParseError as error:
                yield place, name, error


def _calls(items: Items, own: dict[str, _Arms], names: Collection[str]) -> Iterator[tuple[Item, str, Item]]:
    """In order. `own` gains the macros that are defined on the way, if they lead to one of `names`."""
    pending = list(reversed(items))
    while pending:
        item = pending.pop()
        name, ahead = item.word.rpartition("::")[2], pending[:-4:-1]
        if len(ahead) < 2 or ahead[0].word != "!":
            pending += reversed(item.items)
        elif name == "macro_rules" and ahead[2:]:
            del pending[-3:]
            if _mentions(ahead[2], {*names, *own}):
                arms = split(ahead[2].items, (";",))
                own[ahead[1].word] = [(arm[0].items, arm[2].items) for arm in arms if len(arm) == 3]
        elif ahead[1].is_group and (name in names or name in own):
            yield item, name, ahead[1]


def _mentions(group: Item, names: Collection[str]) -> bool:
    pending = [group]
    for item in pending:
        pending += item.items
    return any(item.word.rpartition("::")[2] in names for item in pending)


def _expanded(source: Source, arms: _Arms, arguments: Items) -> Items | None:
    for pattern, body in arms:
        if (bound := _matched(pattern, arguments)) is not None:
            source.require_whole(Item("{", body[0].offset if body else 0, list(body)))
            return _stringified(mapped(body, lambda word, bound=bound: bound.get(word.word, [word])))  # type: ignore[misc]
    return None


def _matched(pattern: Items, arguments: Items) -> dict[str, Items] | None:
    """A fragment such as `$name:expr` takes all up to the word that follows it in the pattern."""
    bound: dict[str, Items] = {}
    while pattern and arguments:
        if pattern[0].word[0] == "$" and pattern[0].word[1:]:
            name, kind, pattern = pattern[0].word, text_of(pattern[2:3]), pattern[3:]
            stops = (pattern[0].word,) if pattern else (",", ";")
            size = 1 if kind in ("ident", "literal", "tt") else len(split(arguments, stops)[0])
            bound[name], arguments = arguments[:size], arguments[size:]
        elif pattern[0].word == arguments[0].word and not pattern[0].is_group:
            pattern, arguments = pattern[1:], arguments[1:]
        else:
            return None
    return None if pattern or arguments else bound


def _stringified(items: Items) -> list[Item]:
    done: list[Item] = []
    for item in items:
        if item.is_group and [each.word for each in done[-2:]] == ["stringify", "!"]:
            done[-2:] = [Item(f'"{text_of(item.items)}"', item.offset)]
        else:
            done.append(Item(item.word, item.offset, _stringified(item.items)))
    return done
