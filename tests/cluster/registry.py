"""The list of scenarios, which each joins through a decorator."""

from __future__ import annotations

from collections.abc import Callable

import shapes
from cluster import Cluster
from kdoctor import Kdoctor

Scenario = Callable[[Cluster, Kdoctor], None]
SCENARIOS: dict[str, tuple[shapes.Shape, Scenario]] = {}


def scenario(shape: shapes.Shape) -> Callable[[Scenario], Scenario]:
    def register(function: Scenario) -> Scenario:
        SCENARIOS[function.__name__.replace("_", "-")] = (shape, function)
        return function

    return register
