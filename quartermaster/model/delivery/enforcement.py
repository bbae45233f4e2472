"""How each pool is enforced, and what a back end is asked to provide."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import ClassVar, Literal

from quartermaster.model.agreements.quantities import Constant


@dataclass(frozen=True, kw_only=True)
class Allotment:
    """One active period of one part, as its back end should have it."""

    # "qm-" and lower-case hex, at most 40 characters. It stays the same while amount or end change.
    name: str
    pool: str
    tenant: str
    # What the back end calls the tenant: as a rule a Slurm user, or a Kubernetes namespace.
    identity: str
    # Of a project, the identities of those who may use it, in order. None for any other tenant.
    members: tuple[str, ...] | None = None
    agreement: str
    part: str
    start: datetime
    end: datetime | None
    amount: float
    units: str
    # By dimension of the pool, the total for the whole amount.
    dimensions: Mapping[str, Constant] = field(default_factory=dict, hash=False)
    # Of its present level, or of the first if it has not begun.
    floor: float = 0
    peak: float = 0
    # At a self-service back end, the most that the tenant may run without asking: `amount`,
    # which is its alone, and a share of the headroom. Only work above this may be stopped.
    limit: float = 0
    # Only in `demand`: the most that its allowance last assured, with its floor, if that is known.
    assured: float | None = None
    # What one unit takes of each dimension, in that dimension's units.
    each: Mapping[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class _Setup:
    # Whether tenants start work at the back end by themselves, up to a limit.
    is_self_service: ClassVar[bool] = False
    # By tenant; one that is not listed has its own name there.
    identities: Mapping[str, str] = field(default_factory=dict, hash=False)
    # The last part of each period, in which the resource is made ready for the next tenant.
    clean_up_time: timedelta = timedelta(0)
    # Run after the back end's own clean-up, with the allotment in QUARTERMASTER_* variables.
    clean_up_command: tuple[str, ...] = ()
    # The command is stopped after this long, and has then failed.
    clean_up_limit: timedelta = timedelta(minutes=5)

    def identities_of(self, people: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted({self.identities.get(person, person) for person in people}))

    def measured_names(self) -> Mapping[str, str]:
        """Return, by tenant, the name under which meters and usage files list it."""
        return self.identities


@dataclass(frozen=True, kw_only=True)
class SlurmSetup(_Setup):
    is_self_service: ClassVar[bool] = True
    kind: Literal["slurm"] = "slurm"
    # Whether lost nodes lower the pool, and how long a change must last first.
    follow_health: bool = True
    health_wait: timedelta = timedelta(minutes=1)
    partition: str | None = None
    # The path of slurm.conf, if it is not where Slurm looks.
    conf: str | None = None
    # How long before its start a reservation is made, so that Slurm keeps other jobs off it.
    lead_time: timedelta = timedelta(days=1)
    # Above zero, idle headroom is lent to jobs that accept preemption with at most this warning.
    preemption_notice: timedelta = timedelta(0)
    # Whether a reservation also takes its user's jobs that name none.
    magnetic: bool = False
    # In a pool of GPUs, their type as Slurm's GRES names it. Without one, any GPU will do.
    gpu_type: str | None = None
    # The cores reserved with each GPU. Without it, a node's cores are split evenly among its GPUs.
    cores_per_gpu: int | None = None

    def access_of(self, tenant: str, members: Sequence[str] | None, identity: str) -> str:
        """Return whose a tenant's reservations are, written as an entry of `identities`."""
        if members is None or ":" in identity:
            return identity
        # A project's name is nobody's login, but a user that is given for it is one more.
        people = [*members, identity] if tenant in self.identities else members
        lists = (each.removeprefix("users:") for each in people)
        return "users:" + ",".join(sorted({each for each in lists if ":" not in each}))

    def measured_names(self) -> Mapping[str, str]:
        """An account or a group goes by its name, and a list of users by the tenant's."""
        return {
            tenant: identity.rpartition(":")[2]
            for tenant, identity in self.identities.items()
            if not identity.startswith("users:")
        }


@dataclass(frozen=True, kw_only=True)
class KubernetesSetup(_Setup):
    is_self_service: ClassVar[bool] = True
    kind: Literal["kubernetes"] = "kubernetes"
    server: str
    token_file: str
    ca_file: str | None = None
    # Whether lost nodes lower the pool, and how long a change must last first.
    follow_health: bool = True
    health_wait: timedelta = timedelta(minutes=1)
    # The quota key that the pool's capacity stands for, and that of each other dimension.
    resource: str = "requests.cpu"
    dimensions: Mapping[str, str] = field(default_factory=dict, hash=False)
    # In a pool of GPUs, their type, and the Node label that states it.
    gpu_type: str | None = None
    gpu_label: str = "nvidia.com/gpu.product"
    # A label selector for the Nodes that supply the pool.
    node_selector: str | None = None


@dataclass(frozen=True, kw_only=True)
class WebhookSetup(_Setup):
    kind: Literal["webhook"] = "webhook"
    url: str
    secret_file: str


Setup = SlurmSetup | KubernetesSetup | WebhookSetup
