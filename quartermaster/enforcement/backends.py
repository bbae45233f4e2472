"""Choosing the back end for a pool's set-up."""

from datetime import UTC, datetime

from quartermaster.enforcement.backend import Backend, BackendError
from quartermaster.model.delivery.enforcement import (
    KubernetesSetup,
    Setup,
    SlurmSetup,
    WebhookSetup,
)
from quartermaster.model.delivery.occupancy import Occupancy
from quartermaster.model.pools import Pool

# A tenant's request waits for the answer, and a broker has a deadline.
_LOOKUP_SECONDS = 2


def open_backend(pool: Pool, setup: Setup) -> Backend:
    """Make the pool's back end, with no I/O. Raises InvalidSite if it cannot enforce the pool."""
    match setup:
        case SlurmSetup():
            from quartermaster.enforcement.slurm.backend import Slurm

            return Slurm(pool, setup)
        case KubernetesSetup():
            from quartermaster.enforcement.kubernetes.backend import Kubernetes

            return Kubernetes(pool, setup)
        case WebhookSetup():
            from quartermaster.enforcement.webhook import Webhook

            return Webhook(pool, setup)


def knows_identity(setup: Setup, identity: str) -> bool | None:
    """Whether the back end can provide for this identity. None if it cannot tell."""
    match setup:
        case SlurmSetup():
            from quartermaster.enforcement.slurm.lookups import knows_access

            return knows_access(setup, identity, _LOOKUP_SECONDS)
        case KubernetesSetup():
            from quartermaster.enforcement.kubernetes.backend import knows_namespace

            return knows_namespace(setup, identity, _LOOKUP_SECONDS)
        case WebhookSetup():
            return None


def read_occupancy(pool: Pool, setup: Setup) -> Occupancy | None:
    """Ask Slurm what ordinary jobs hold. On Kubernetes, tenants' pods preempt ordinary ones."""
    if not isinstance(setup, SlurmSetup):
        return None
    from quartermaster.enforcement.slurm.backend import Slurm

    try:
        return Slurm(pool, setup).occupancy(datetime.now(UTC), setup.lead_time)
    except BackendError:
        # The reconciler shows it as the pool's problem.
        return None


def address_of(setup: Setup) -> tuple[str, str | None]:
    """Return a value that is equal for set-ups that reach the same back end in the same way."""
    match setup:
        case SlurmSetup():
            return setup.kind, setup.conf
        case KubernetesSetup():
            return setup.kind, setup.server
        case WebhookSetup():
            return setup.kind, setup.url
