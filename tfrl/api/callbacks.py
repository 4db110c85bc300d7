"""The Python API's callbacks. Each runs on every rank after each iteration, and False from any stops them all."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from tfrl.api.baselines import Instead
from tfrl.core.data import Metrics
from tfrl.core.errors import InputError


class BaseCallback:
    """Override `_on_step`, and the other `_on_` methods if you need them, as in stable-baselines.

    `model` is the agent. `locals` holds the iteration's row of progress.csv, and the agent as "self".
    """

    model: Any = None
    n_calls = 0
    logger = Instead("read the iteration's metrics in self.locals, and write your own to a file")

    def __init__(self, verbose: int = 0) -> None:
        self.verbose = verbose
        self.locals: dict[str, Any] = {}

    @property
    def num_timesteps(self) -> int:
        return int(self.model.num_timesteps)

    def _init_callback(self) -> None: ...

    def _on_training_start(self) -> None: ...

    def _on_rollout_start(self) -> None: ...

    def _on_rollout_end(self) -> None: ...

    def _on_step(self) -> bool | None:
        return True

    def _on_training_end(self) -> None: ...


class _FunctionCallback(BaseCallback):
    """A function of `locals`, or in stable-baselines' style of `locals` and `globals`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function
        try:
            inspect.signature(function).bind({})
            self._further_arguments: tuple[dict[str, Any], ...] = ()
        except TypeError:
            self._further_arguments = ({},)

    def _on_step(self) -> Any:
        return self._function(self.locals, *self._further_arguments)


class _ProgressBar(BaseCallback):
    def _on_training_start(self) -> None:
        self._bar = tqdm(total=self.model.settings["num_timesteps"], initial=self.num_timesteps, unit="step")

    def _on_step(self) -> None:
        self._bar.update(min(self.num_timesteps, self._bar.total) - self._bar.n)

    def _on_training_end(self) -> None:
        self._bar.close()


class Callbacks:
    """Whatever was passed as `callback`: None, a function, a `BaseCallback`, or a list of those."""

    def __init__(self, given: Any, agent: Any) -> None:
        self._agent = agent
        self._callbacks: list[BaseCallback] = []
        for each in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            if not isinstance(each, BaseCallback) and not callable(each):
                raise InputError(f"a callback is a function or a tfrl.BaseCallback, not {each!r}")
            self._callbacks.append(each if isinstance(each, BaseCallback) else _FunctionCallback(each))

    def add_progress_bar(self) -> None:
        self._callbacks.append(_ProgressBar())

    def start(self) -> None:
        for callback in self._callbacks:
            callback.model = self._agent
            callback._init_callback()
            callback._on_training_start()
        self._start_rollout()

    def __call__(self, row: Metrics) -> bool:
        answers = []
        for callback in self._callbacks:
            callback.n_calls += 1
            callback.locals = {**row, "self": self._agent}
            callback._on_rollout_end()
            answers.append(callback._on_step())
        goes_on = not any(answer is False or answer is np.False_ for answer in answers)
        if goes_on and self._agent.num_timesteps < self._agent.settings["num_timesteps"]:
            self._start_rollout()
        return goes_on

    def _start_rollout(self) -> None:
        for callback in self._callbacks:
            callback._on_rollout_start()

    def end(self) -> None:
        for callback in self._callbacks:
            callback._on_training_end()
