"""Commands and groups that parse plain flags without pydantic, which typer would load."""

from functools import partial
from typing import Any, get_type_hints

from typer.core import TyperCommand, TyperGroup


class QuickGroup(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _off_by_default(super().get_help_option(ctx))


class QuickCommand(TyperCommand):
    """Passes on text and absent flags as they are."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        kinds = get_type_hints(self.callback)
        for flag in self.params:
            if flag.nargs == 1 and not (flag.multiple or flag.callback):
                is_text = kinds.get(flag.name or "") in (str, str | None)
                vars(flag)["process_value"] = partial(_checked, flag, is_text)

    def get_help_option(self, ctx: Any) -> Any:
        return _off_by_default(super().get_help_option(ctx))


def _off_by_default(flag: Any) -> Any:
    # typer checks None, but not False.
    flag.default = False
    return flag


def _checked(flag: Any, is_text: bool, ctx: Any, value: Any) -> Any:
    if (value is None and not flag.required) or (is_text and isinstance(value, str)):
        return value
    return type(flag).process_value(flag, ctx, value)
