"""The head of a network that has seen only healthy rows."""

from typing import ClassVar

from msgspec.structs import replace

from pellucid.network.graph import Network
from pellucid.network.guard import Guard
from pellucid.network.heads import Classes, Task
from pellucid.network.layers import Distance, GroupMinimum

NORMAL, ALARM = "normal", "alarm"


class Novelty(Classes, frozen=True, tag="novelty"):
    """Output 0 is minus a row's novelty, and output 1 is always −1.

    So the answer is the second of two classes, an alarm, where the novelty passes 1, and every
    export serves this head as it serves classes.
    """

    task: ClassVar[Task] = "novelty"

    name: str = "novelty"
    labels: tuple[str, ...] = (NORMAL, ALARM)
    dtype: str = "U"
    false_alarm_rate: float = 0.01

    def guard(self, network: Network) -> Guard:
        """The same test as a status: `unfamiliar` is an alarm."""
        *mix, units, _ = network.layers
        assert isinstance(units, Distance)
        parts = units.centres, units.relevances, units.scales, units.offsets
        clusters = Distance(*(part[:-1] for part in parts))
        layers = (*mix, clusters, GroupMinimum((len(clusters.scales),)))
        return Guard(replace(network, layers=layers), -1.0, 0.0, self.false_alarm_rate)
