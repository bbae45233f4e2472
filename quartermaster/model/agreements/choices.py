"""The tree of an offer's terms: All, ExactlyOne and OneOrMore."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from quartermaster.model.agreements.parts import Part
from quartermaster.model.delivery.guarantees import Guarantee
from quartermaster.model.errors import InvalidOffer


@dataclass(frozen=True)
class Foreign:
    """XML that takes no part in admission, and that the site gives back intact."""

    place: Literal["context", "terms"]
    xml: str = field(compare=False)
    # Equal for two spellings of one element.
    digest: str
    # What the XML says, if it is a guarantee term that the site can judge.
    guarantee: Guarantee | None = field(default=None, compare=False)


def guarantees_in(foreign: Iterable[Foreign]) -> dict[str, Guarantee]:
    """Return the guarantees by name. Of several with one name, the first counts."""
    found: dict[str, Guarantee] = {}
    for each in foreign:
        if each.guarantee:
            found.setdefault(each.guarantee.name, each.guarantee)
    return found


@dataclass(frozen=True)
class Option:
    """Parts and choices that are all required (wsag:All)."""

    parts: tuple[Part, ...] = ()
    choices: tuple["Choice", ...] = ()
    foreign: tuple[Foreign, ...] = ()

    def every_part(self) -> Iterator[Part]:
        yield from self.parts
        for choice in self.choices:
            for option in choice.options:
                yield from option.every_part()

    def with_each(self, change: Callable[[Part], Part]) -> "Option":
        choices = (
            Choice(choice.kind, tuple(option.with_each(change) for option in choice.options))
            for choice in self.choices
        )
        return Option(tuple(map(change, self.parts)), tuple(choices), self.foreign)

    def part_names(self) -> set[str]:
        """Return the parts' names. Raises on a repeat, except across options of an ExactlyOne."""
        groups = [{part.name} for part in self.parts]
        for choice in self.choices:
            names = [option.part_names() for option in choice.options]
            groups += [set().union(*names)] if choice.kind == "ExactlyOne" else names
        seen: set[str] = set()
        for group in groups:
            if twice := seen & group:
                raise InvalidOffer(f'Two parts are named "{min(twice)}". Give each its own name.')
            seen |= group
        return seen


@dataclass(frozen=True)
class Choice:
    """ExactlyOne books the first option that fits; OneOrMore books as many as fit."""

    kind: Literal["ExactlyOne", "OneOrMore"]
    options: tuple[Option, ...]

    def __post_init__(self) -> None:
        if not self.options:
            raise InvalidOffer(f"An {self.kind} has no options. Give it one, or leave it out.")
