"""The operations that make, list and revoke access tokens."""

from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.server.ports.changes import changing, check_addressed, empty_reply
from quartermaster.services.accounts.tokens import create_token, list_tokens, revoke_token
from quartermaster.wire.elements import Element
from quartermaster.wire.security import tokens


def _create(call: Call) -> Element:
    check_addressed(call)
    name, read_only, lifetime, project = tokens.read_create(call.message)
    made = create_token(
        call.site,
        call.caller,
        name,
        call.now,
        read_only=read_only,
        lifetime=lifetime,
        project=project,
    )
    return tokens.write_created(made)


def _list(call: Call) -> Element:
    return tokens.write_listed(list_tokens(call.site, call.caller))


def _revoke(call: Call) -> None:
    revoke_token(call.site, call.caller, tokens.read_name(call.message), call.now)


OPERATIONS = (
    # Not `changing`, which would store the reply and so the secret. A repeat finds its name taken.
    Operation(tokens.CREATE, _create, Needs.SIGN_IN),
    Operation(tokens.LIST, _list, Needs.SIGN_IN),
    changing(tokens.REVOKE, _revoke, empty_reply(f"{tokens.REVOKE}Response"), Needs.SIGN_IN),
)
