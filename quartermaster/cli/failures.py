"""An error is one message and an exit status that tells its kind."""

from collections.abc import Callable
from functools import wraps

import typer

from quartermaster.cli.output import print_json
from quartermaster.model import errors
from quartermaster.model.shortfalls import NoCapacity

REFUSED = 1
# The status of a usage error too.
BAD_INPUT = 2
_STATUSES = {
    errors.InvalidRequest: BAD_INPUT,
    errors.InvalidSite: BAD_INPUT,
    errors.ResourceUnknown: BAD_INPUT,
    errors.BadSignature: 5,
    errors.NotAuthenticated: 3,
    errors.Unavailable: 4,
}


def reporting_failures(command: Callable[..., object]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            command(**arguments)
        except errors.QuartermasterError as error:
            status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), REFUSED)
            typer.echo(f"{'Refused' if status == REFUSED else 'Error'}: {error}", err=True)
            for hint in getattr(error, "__notes__", ()):
                typer.echo(hint, err=True)
            if arguments.get("as_json"):
                detail = {"shortfall": error.shortfall} if isinstance(error, NoCapacity) else {}
                # A site's refusal of our signature has the code of any refused sign-in.
                code = "BadSignature" if isinstance(error, errors.BadSignature) else error.code
                print_json({"error": code, "message": str(error), **detail})
            raise typer.Exit(status) from None

    return run
