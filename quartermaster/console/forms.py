"""Reading a form field by field, so that each mistake is shown at its field; and paging."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from flask import current_app, g, request
from werkzeug.datastructures import MultiDict

from quartermaster.model.errors import QuartermasterError, Unavailable, unknown_pool
from quartermaster.model.limits import check_label
from quartermaster.model.pools import Pool

Value = TypeVar("Value")
View = TypeVar("View", bound=Callable[..., object])

FORM_ID = "form_id"
# The fields of `token` in forms.html.
_ENVELOPE = {"csrf", FORM_ID, "form_by", "form_page"}


class Form:
    """What was typed, and its mistakes. The macros of forms.html draw it."""

    def __init__(self, typed: Mapping[str, str], **defaults: str) -> None:
        self.typed = {**defaults, **{name: typed[name] for name in typed}}
        # What was sent after the session had ended.
        self.typed |= g.get("kept_fields", MultiDict()).to_dict()
        # By field. The empty name is the whole form.
        self.mistakes: dict[str, str] = {}

    def optional(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        """Parse a field. Return None if it is empty, or has a mistake."""
        if text := self.typed.get(name, "").strip():
            with self.blaming(name):
                return parse(text)
        return None

    def required(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        if not self.typed.get(name, "").strip():
            self.mistakes[name] = "Fill this in."
        return self.optional(name, parse)

    @contextmanager
    def blaming(self, name: str = "") -> Iterator[None]:
        """Catch a refusal in the block, and show it at this field."""
        try:
            yield
        except QuartermasterError as error:
            self.mistakes["" if isinstance(error, Unavailable) else name] = str(error)

    @property
    def status(self) -> int:
        return 422 if self.mistakes else 200


def content_of(fields: "MultiDict[str, str]") -> list[tuple[str, str]]:
    return [(name, value) for name, value in fields.items(multi=True) if name not in _ENVELOPE]


def is_secret(field: str) -> bool:
    return "password" in field or "secret" in field


def takes_upload(most_bytes: int) -> Callable[[View], View]:
    """Raise the limit on a view's request body. Only those who are signed in get the raise."""

    def mark(view: View) -> View:
        vars(view)["most_bytes"] = most_bytes
        return view

    return mark


def allow_upload() -> None:
    """Apply `takes_upload` to the present request. Call it before the form is read."""
    view = current_app.view_functions[request.endpoint or ""]
    if most_bytes := getattr(view, "most_bytes", None):
        request.max_content_length = request.max_form_memory_size = most_bytes


def as_label(field: str, text: str) -> str:
    check_label(text, field)
    return text


def as_pool(pools: Mapping[str, Pool], name: str) -> Pool:
    if name not in pools:
        raise unknown_pool(name, pools)
    return pools[name]


Row = TypeVar("Row")
_ROWS = 50


@dataclass(frozen=True)
class Page(Generic[Row]):
    """One page of a long list. The macro of paging.html draws the links."""

    rows: Sequence[Row]
    number: int
    has_more: bool

    @property
    def query(self) -> dict[str, str]:
        """The filters, which the links to other pages keep."""
        return {
            name: value
            for name, value in request.args.items()
            if name not in ("page", "done", FORM_ID)
        }


def rows_needed() -> int:
    """Return how many rows fill the page that is asked for, and tell if another follows."""
    return _asked_for() * _ROWS + 1


def page_of(rows: Sequence[Row]) -> Page[Row]:
    """Return the page that is asked for, or the last one if the list has shrunk."""
    number = min(_asked_for(), max(len(rows) - 1, 0) // _ROWS + 1)
    return Page(rows[(number - 1) * _ROWS : number * _ROWS], number, len(rows) > number * _ROWS)


def _asked_for() -> int:
    return max(request.args.get("page", 1, int), 1)
