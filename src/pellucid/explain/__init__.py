"""Reading a model: its rules, the reason for each answer, and the columns that matter.

Each function takes a `Model` or a fitted estimator, and tables as `predict` does.
"""

from pellucid.explain.attribution import Reasons, clusters, reasons
from pellucid.explain.exact import exact_procedure, exact_program
from pellucid.explain.flips import Counterfactual, counterfactuals
from pellucid.explain.outliers import Blame, blame
from pellucid.explain.ranking import Importance, importance
from pellucid.explain.report import Report, make_report
from pellucid.explain.rulebook import ReadableRule, RuleList, has_rules, rules
from pellucid.explain.scorecard import CardList, ReadableCard
from pellucid.explain.watchlist import Watchlist

__all__ = [
    "Blame",
    "CardList",
    "Counterfactual",
    "Importance",
    "ReadableCard",
    "ReadableRule",
    "Reasons",
    "Report",
    "RuleList",
    "Watchlist",
    "blame",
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
