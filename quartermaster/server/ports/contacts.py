"""The operations that read and change where the caller's notices go."""

from quartermaster.server.ports.calls import Call, Needs, Operation
from quartermaster.server.ports.changes import check_addressed
from quartermaster.services.notifications.contacts import read_contact, set_own_contact
from quartermaster.wire.elements import Element
from quartermaster.wire.notification.contacts import (
    GET_NOTICE_SETTINGS,
    SET_NOTICE_SETTINGS,
    read_change,
    write_choices,
)


def _get(call: Call) -> Element:
    return write_choices(GET_NOTICE_SETTINGS, read_contact(call.site, call.caller.actor))


def _set(call: Call) -> Element:
    check_addressed(call)
    choices = set_own_contact(call.site, call.caller, read_change(call.message))
    return write_choices(SET_NOTICE_SETTINGS, choices)


OPERATIONS = (
    Operation(GET_NOTICE_SETTINGS, _get, needs=Needs.SIGN_IN),
    Operation(SET_NOTICE_SETTINGS, _set, needs=Needs.SIGN_IN),
)
