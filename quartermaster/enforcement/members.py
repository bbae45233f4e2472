"""Keeping the members of each project's allotments up to date. No back end is called here."""

from quartermaster.enforcement.passes import Change, Pass
from quartermaster.model.delivery.enforcement import KubernetesSetup
from quartermaster.model.delivery.tracking import Phase, TrackedAllotment


def follow_members(run: Pass) -> None:
    """Store the members that have changed, and have those allotments provided again at once."""
    setup, rows = run.enforced.setup, [row for row in run.rows if not row.over]
    # Who may enter a namespace is for the cluster's role bindings to say.
    if not rows or isinstance(setup, KubernetesSetup):
        return
    with run.site.reading() as records:
        people = records.allotments.members.working()
    changes: list[Change] = []
    for row in rows:
        if row.tenant in people or row.members is not None:
            # A user whose last member has left is alone again.
            members = setup.identities_of(people.get(row.tenant, [row.tenant]))
            if members != row.members:
                changes.append((row, {"members": members, "members_changed": True} | _retry(row)))
    run.save(changes)


def _retry(row: TrackedAllotment) -> dict[str, None]:
    return {"retry_at": None} if row.phase is Phase.PROVIDED else {}
