"""How closely integers follow the float model, from 16-bit counts to the answer."""

from pellucid.export.integer.agreement import Agreement, agreement
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.signals import probes, reference
from pellucid.network.model import Model
from pellucid.network.signals.stage import Signals
from pellucid.network.signals.windows import Windows


def counted_agreement(
    model: Model, signals: Signals, integers: IntegerNetwork, windows: Windows
) -> Agreement:
    windows = probes.without_gaps(signals.matched(windows))
    inputs = reference.Scaling.of(signals, integers)(reference.measurements(signals, windows))
    found = agreement(model, integers, model.values(windows), inputs)
    return found._replace(words=found.words.replace(" rows", " windows"))
