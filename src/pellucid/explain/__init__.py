"""Reading a model: its rules, the reason for each answer, and the columns that matter.

Each function takes a `Model`, and tables as `Model.predict` does, and returns plain data.
"""

from pellucid.explain.attribution import Reasons, clusters, reasons
from pellucid.explain.exact import exact_procedure, exact_program
from pellucid.explain.flips import Counterfactual, counterfactuals
from pellucid.explain.ranking import Importance, importance
from pellucid.explain.report import make_report
from pellucid.explain.rulebook import ReadableRule, RuleList, has_rules, rules

__all__ = [
    "Counterfactual",
    "Importance",
    "ReadableRule",
    "Reasons",
    "RuleList",
    "clusters",
    "counterfactuals",
    "exact_procedure",
    "exact_program",
    "has_rules",
    "importance",
    "make_report",
    "reasons",
    "rules",
]
