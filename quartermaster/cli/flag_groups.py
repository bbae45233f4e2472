"""Many flags that a command receives as one value."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Any


def with_flags(
    command: Callable[..., object],
    name: str,
    flags: Mapping[str, Parameter],
    make: Callable[..., object],
) -> Callable[..., None]:
    """Puts the flags in place of the parameter `name`, which gets what `make` makes of them."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {flag: arguments.pop(flag) for flag in flags}
        command(**{name: make(**given)}, **arguments)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for parameter in (flags.values() if own.name == name else [own])
    ]
    vars(run)["__signature__"] = signature(command).replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
