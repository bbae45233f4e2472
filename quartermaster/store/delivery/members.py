"""Who works for which tenant, in one query, since every pass of the reconciler asks."""

from sqlalchemy import bindparam, select

from quartermaster.model.accounts import ProjectRole
from quartermaster.store.accounts.accounts import accounts
from quartermaster.store.accounts.memberships import memberships
from quartermaster.store.tables import Repository

_PERSON = accounts.alias("person")
_SHARED = (
    select(accounts.c.name, accounts.c.is_project, accounts.c.disabled)
    .add_columns(memberships.c.member, memberships.c.role, _PERSON.c.disabled)
    .select_from(accounts)
    .outerjoin(memberships, memberships.c.project == accounts.c.name)
    .outerjoin(_PERSON, _PERSON.c.name == memberships.c.member)
    .where(accounts.c.is_project | memberships.c.member.is_not(None))
)
_OF_ONE = _SHARED.where(accounts.c.name == bindparam("of"))


class MemberRepository(Repository):
    def working(self, tenant: str | None = None) -> dict[str, set[str]]:
        """Return who may use the resources of each tenant that is a project or has members."""
        rows = self._connection.execute(
            _OF_ONE if tenant else _SHARED, {"of": tenant} if tenant else {}
        )
        people: dict[str, set[str]] = {}
        for name, is_project, is_disabled, member, role, is_member_disabled in rows:
            found = people.setdefault(name, set() if is_project or is_disabled else {name})
            if member and role != ProjectRole.VIEWER and not (is_disabled or is_member_disabled):
                found.add(member)
        return people
