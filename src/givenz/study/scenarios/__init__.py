"""Simulated data with a known truth, for measuring level and power."""

from givenz.study.scenarios.base import Scenario, index_by_name
from givenz.study.scenarios.design_nulls import DESIGN_NULLS
from givenz.study.scenarios.development import DEVELOPMENT
from givenz.study.scenarios.panel import PANEL
from givenz.study.scenarios.real.designs import DESIGNS
from givenz.study.scenarios.real.semisynthetic import SEMISYNTHETIC
from givenz.study.scenarios.real.textbook import TEXTBOOK
from givenz.study.scenarios.tables import TABLES

__all__ = ["SCENARIOS", "Scenario"]

SCENARIOS = index_by_name(
    SEMISYNTHETIC, TEXTBOOK, DESIGNS, DESIGN_NULLS, PANEL, DEVELOPMENT, TABLES
)
