"""A class for each algorithm. `Agent` describes their arguments and methods."""

import dataclasses
from pathlib import Path
from typing import Any

from tfrl.api.agent import Agent
from tfrl.config.registry import ALGORITHMS
from tfrl.rewards.demonstrations import ExpertDataset


class GAIL(Agent):
    """Generative adversarial imitation of `expert_dataset`, a path or an `ExpertDataset`."""

    algo = "gail"

    def __init__(
        self,
        policy: str = "auto",
        env: Any = None,
        expert_dataset: ExpertDataset | str | Path | None = None,
        **settings: Any,
    ) -> None:
        given: dict[str, Any] = {} if expert_dataset is None else {"expert_dataset": expert_dataset}
        if isinstance(expert_dataset, ExpertDataset):
            given = dataclasses.asdict(expert_dataset)
            given["expert_dataset"] = given.pop("expert_path")
        super().__init__(policy, env, **given | settings)


for _algorithm in ALGORITHMS.values():
    _body = {"algo": _algorithm.name, "__doc__": _algorithm.summary, "__module__": __name__}
    if _algorithm.class_name not in globals():
        globals()[_algorithm.class_name] = type(_algorithm.class_name, (Agent,), _body)

load = Agent.load
