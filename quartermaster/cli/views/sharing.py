"""Usage SLAs as TOML, and reports on them as tables."""

from collections.abc import Sequence
from decimal import Decimal

from quartermaster.cli.output import print_table, visible
from quartermaster.formats.sla_files.statements import Statement
from quartermaster.model.sharing import Limit, Sla
from quartermaster.model.time.text import describe_length, format_duration
from quartermaster.policy.inference import Inference, InferredLimit, LimitVerdict
from quartermaster.services.usage.sla_reports import HighestReserved, RuleReport


def sla_text(statement: Statement, sla: Sla) -> str:
    """Write an [[slas]] table with the stated keys only. Checked names need no escaping."""
    lines = ["[[slas]]", f'resource = "{statement.subject}"', f'consumer = "{sla.consumer}"']
    if statement.policy:
        lines.append(f'policy = "{sla.policy}"')
    lines.append(f"epoch = {_limit_text(sla.epoch)}")
    if statement.burst:
        lines.append(f"burst = {_limit_text(sla.burst)}")
    return "\n".join(lines)


def _limit_text(limit: Limit) -> str:
    percent = (Decimal(repr(limit.share)) * 100).normalize()
    return f'{{ interval = "{format_duration(limit.interval)}", share = "{percent:f}%" }}'


def print_reports(reports: Sequence[RuleReport]) -> None:
    print_table(
        ["Rule", "Units", "Entitled", "Reserved", "Used", "Highest epoch", "Highest burst"],
        (
            [
                report.rule + ("" if report.tenants else ", which binds no tenant"),
                report.units,
                _hours(report.entitled_unit_hours, report.entitled_share) or "no limit",
                _hours(report.reserved_unit_hours, report.reserved_share),
                _hours(report.used_unit_hours, None) or "not reported",
                _highest(report.epoch) if report.epoch else "",
                _highest(report.burst),
            ]
            for report in reports
        ),
        empty="The site has no usage SLAs or quotas.",
    )


def _amount(amount: float) -> str:
    return f"{amount:.2f}".rstrip("0").removesuffix(".")


def _hours(hours: float | None, share: float | None) -> str:
    of_pool = "" if share is None else f" ({share:.1%})"
    return "" if hours is None else f"{_amount(hours)} unit-hours{of_pool}"


def _highest(highest: HighestReserved) -> str:
    limit = "" if highest.limit is None else f" of {_amount(highest.limit)}"
    when = f"over {describe_length(highest.interval)}" if highest.interval else "at once"
    return f"{_amount(highest.reserved)}{limit} {when}"


def print_inferences(inferences: Sequence[Inference]) -> None:
    print_table(
        ["Consumer", "Epoch", "Burst"],
        ([visible(i.consumer), _finding(i.epoch), _finding(i.burst)] for i in inferences),
        empty="Nothing was reserved in this span.",
    )


def _finding(finding: InferredLimit) -> str:
    interval = describe_length(finding.interval)
    if finding.share is not None:
        return f"held to {finding.share:.1%} over {interval}"
    verdict = (
        "no limit seen" if finding.verdict is LimitVerdict.NO_LIMIT_SEEN else "too little data"
    )
    return f"{verdict}; reached {finding.highest:.1%} over {interval}"
