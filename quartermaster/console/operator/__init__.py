"""The operators' tabs. Each module adds its views to the one blueprint."""

from quartermaster.console.operator import approvals, attention, audit, maintenance, reports
from quartermaster.console.operator.blueprint import pages

__all__ = ["approvals", "attention", "audit", "maintenance", "pages", "reports"]
