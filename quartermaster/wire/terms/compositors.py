"""Read and write wsag:Terms: the tree of All, ExactlyOne and OneOrMore above the parts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from quartermaster.model import limits
from quartermaster.model.agreements.choices import Choice, Foreign, Option
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import point_count
from quartermaster.model.errors import InvalidOffer, did_you_mean
from quartermaster.wire.elements import Element, add, local_name, new, tag_of
from quartermaster.wire.namespaces import QM, WSAG, abbreviate
from quartermaster.wire.terms.foreign import keep, restore
from quartermaster.wire.terms.parts import (
    DESCRIPTION,
    STAND_INS,
    TERM_TAGS,
    Outcome,
    PartTerms,
    add_part,
    is_ignored,
    missing_terms,
    place_of,
    read_part,
)

# Written out, choices nested this deep stay inside the limit on a message's depth.
CHOICE_DEPTH = 16
OPTIONS = 4 * limits.PARTS

_KINDS: dict[str, Literal["ExactlyOne", "OneOrMore"]] = {
    WSAG("ExactlyOne"): "ExactlyOne",
    WSAG("OneOrMore"): "OneOrMore",
}
_TERMS = {tag: abbreviate(tag) for tag in TERM_TAGS.values()}


def write_terms(tree: Option, ignored: Iterable[Part] = (), outcome: Outcome = None) -> Element:
    terms = new(WSAG("Terms"))
    conjunction = _add_option(terms, tree, outcome)
    for part in ignored:
        add_part(conjunction, part, "Ignored")
    return terms


def _add_option(parent: Element, option: Option, outcome: Outcome) -> Element:
    conjunction = add(parent, WSAG("All"))
    for part in option.parts:
        add_part(conjunction, part, outcome)
    for choice in option.choices:
        compositor = add(conjunction, WSAG(choice.kind))
        for alternative in choice.options:
            _add_option(compositor, alternative, outcome)
    conjunction.extend(restore(foreign) for foreign in option.foreign if foreign.place == "terms")
    return conjunction


def read_terms(terms: Element) -> tuple[Option, tuple[Part, ...]]:
    """Return the tree of terms, and the parts beside it that are marked Ignored."""
    reader = _Reader()
    return reader.resolve(reader.gather(terms), {}, [], depth=0), tuple(reader.ignored)


@dataclass
class _Conjunction:
    """A wsag:All as written. Some terms of its parts may be at other levels."""

    terms: dict[str, PartTerms] = field(default_factory=dict)
    choices: list["_RawChoice"] = field(default_factory=list)
    foreign: list[Element] = field(default_factory=list)
    # The names of the parts that have a term at this level or below.
    names: set[str] = field(default_factory=set)


@dataclass(eq=False)
class _RawChoice:
    kind: Literal["ExactlyOne", "OneOrMore"]
    options: list[_Conjunction]
    names: set[str]


class _Reader:
    def __init__(self) -> None:
        self.ignored: list[Part] = []
        # By term, in the order of the document.
        self._kept: dict[Element, tuple[int, Foreign]] = {}
        self._parts = self._points = self._written = self._options = 0

    def gather(self, elements: Iterable[Element], into: _Conjunction | None = None) -> _Conjunction:
        into = into or _Conjunction()
        for element in elements:
            if element.tag == WSAG("All"):
                self.gather(element, into)
            elif kind := _KINDS.get(tag_of(element)):
                self._written += len(element)
                _check_limit(self._written, OPTIONS, "options")
                options = [self.gather([option]) for option in element]
                into.choices.append(
                    _RawChoice(kind, options, {n for o in options for n in o.names})
                )
                into.names |= into.choices[-1].names
            else:
                self._gather_term(element, into)
            _check_limit(len(into.names), limits.PARTS, "parts")
        return into

    def _gather_term(self, element: Element, into: _Conjunction) -> None:
        tag = tag_of(element[0]) if element.tag == DESCRIPTION else ""
        if tag not in _TERMS:
            if tag.startswith(QM("")) or (
                tag and f"qm:{local_name(element[0])}" in _TERMS.values()
            ):
                raise InvalidOffer(
                    f"{place_of(element)}{abbreviate(tag)} is not a term that this site serves. "
                    f"Use {', '.join(_TERMS.values())}, where qm is {QM.uri}."
                    + did_you_mean(f"qm:{local_name(element[0])[:80]}", _TERMS.values())
                )
            _check_limit(len(self._kept) + 1, limits.PARTS * 2 + limits.DETAILS, "foreign terms")
            self._kept[element] = len(self._kept), keep(element)
        if tag in _TERMS or tag in STAND_INS:
            name = element.get(WSAG("ServiceName"), "")
            into.terms[name] = _joined(into.terms.get(name, {}), {tag: element[0]})
            into.names.add(name)
        else:
            into.foreign.append(element)

    def resolve(
        self, here: _Conjunction, outer: dict[str, PartTerms], linked: list[_RawChoice], depth: int
    ) -> Option:
        """Build an option, pushing each part's terms into the choices that hold the rest."""
        self._options += 1
        _check_limit(self._options, OPTIONS, "options")
        _check_limit(depth, CHOICE_DEPTH, "levels of choices")
        terms = dict(outer)
        for name, own in here.terms.items():
            terms[name] = _joined(outer.get(name, {}), own)
        choices = []
        for group in _sharing_parts([*here.choices, *linked]):
            names = {name for raw in group for name in raw.names}
            pushed = {name: terms.pop(name) for name in list(terms) if name in names}
            choices.append(self._choice(group, pushed, depth + 1))
        parts: list[Part] = []
        foreign = list(here.foreign)
        for name, whole in terms.items():
            (self.ignored if is_ignored(whole) and not depth else parts).append(
                self._part(name, whole)
            )
            foreign += [next(whole[tag].iterancestors()) for tag in STAND_INS if tag in whole]
        kept = sorted(self._kept[element] for element in foreign)
        return Option(tuple(parts), tuple(choices), tuple(each for _, each in kept))

    def _choice(self, group: list[_RawChoice], outer: dict[str, PartTerms], depth: int) -> Choice:
        """Build the first choice of a group, with the others inside each of its options."""
        first, *rest = sorted(group, key=lambda raw: raw.kind != "ExactlyOne")
        options = []
        for option in first.options:
            named = option.names.union(*(raw.names for raw in rest))
            # Outer terms of a part that only another option completes belong to that option.
            wanted = {
                name: terms
                for name, terms in outer.items()
                if name in named or not option.names or not missing_terms(terms)
            }
            options.append(self.resolve(option, wanted, rest, depth))
        return Choice(first.kind, tuple(options))

    def _part(self, name: str, terms: PartTerms) -> Part:
        self._parts += 1
        _check_limit(self._parts, limits.PARTS, "parts")
        part = read_part(name, terms)
        self._points += sum(point_count(level.quantity) for level in part.levels)
        _check_limit(self._points, limits.OFFER_POINTS, "points in its quantities")
        return part


def _sharing_parts(choices: list[_RawChoice]) -> list[list[_RawChoice]]:
    """Group the choices that have parts in common. Only those multiply."""
    groups: list[tuple[set[str], list[int]]] = []
    for nth, raw in enumerate(choices):
        names, members = set(raw.names), [nth]
        for group in [group for group in groups if not raw.names.isdisjoint(group[0])]:
            groups.remove(group)
            names |= group[0]
            members += group[1]
        groups.append((names, sorted(members)))
    return [[choices[nth] for nth in members] for members in sorted(group[1] for group in groups)]


def _joined(outer: PartTerms, inner: PartTerms) -> PartTerms:
    for tag, element in inner.items():
        if tag in outer:
            raise InvalidOffer(
                f"{place_of(element)}this is a duplicate {abbreviate(tag)}. A part has one "
                "of each term; give another part its own wsag:ServiceName."
            )
    return {**outer, **inner}


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidOffer(
            f"The offer has more {what} than the limit of {limit}, counting every combination "
            "of the choices that share a part."
        )
