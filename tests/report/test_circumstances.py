"""Runs whose settings are equal are still told apart by what else made them."""

from pathlib import Path

import numpy as np
import pytest

from tfrl.report.grouping import group
from tfrl.report.runs import Run

EVALUATED = "eval/episode_return"


def run(settings=(), sources=(), **summary):
    settings = {"env": "custom", "algo": "ppo", "lr_schedule": "linear", "num_timesteps": 10, **dict(settings)}
    summary = {"ranks": 1, "origin": "", "environment": "A-v0: state", "sources": dict(sources), **summary}
    return Run(Path(), "", settings, np.zeros(1), {}, {}, True, summary=summary)


@pytest.mark.parametrize(
    ("first", "second", "metric", "methods"),
    [
        (run(sources={"code": "aaa"}), run(sources={"code": "bbb"}), None, ["code=aaa", "code=bbb"]),
        (run(sources={"training": "aaa"}), run(sources={"training": "bbb"}), None, ["clips=aaa", "clips=bbb"]),
        (run(), run(extended_at=[5]), None, ["extended_at=5", "extended_at=none"]),
        (run(), run({"num_timesteps": 20}), None, ["schedule_steps=10", "schedule_steps=20"]),
        (run(), run(accepted_changes=["at step 5"]), None, ["changes=0", "changes=1"]),
        (run(), run(origin="abc"), None, ["loaded=0", "loaded=1"]),
        (run({"timesteps_per_batch": 8}), run({"timesteps_per_batch": 8}, ranks=2), None, ["ranks=1", "ranks=2"]),
        (
            run({"eval_resource_files": ()}),
            run({"eval_resource_files": ("test",)}),
            EVALUATED,
            ["eval_resource_files=none", "eval_resource_files=test"],
        ),
        # These make no difference.
        (run({"eval_resource_files": ()}), run({"eval_resource_files": ("test",)}), None, ["ppo"]),
        (run(), run(ranks=2), None, ["ppo"]),
        (run({"lr_schedule": "constant"}), run({"lr_schedule": "constant"}, extended_at=[5]), None, ["ppo"]),
        (*(run({"resource_files": (path,)}, {"training": "aaa"}) for path in ("here", "moved")), None, ["ppo"]),
        (*(run({"curiosity": f"/{path}/mine.py:A"}, {"code": "aaa"}) for path in ("here", "moved")), None, ["ppo"]),
    ],
)
def test_methods(first, second, metric, methods):
    assert [method for _, method in group([first, second], ["env"], metric)] == methods


def test_other_environments_of_one_name_are_other_tasks():
    runs = [run(sources={"task": "aaa"}), run(sources={"task": "bbb"}), run(environment="B-v0: state")]
    assert [task for task, _ in group(runs, ["env"])] == ["custom A-v0 (aaa)", "custom A-v0 (bbb)", "custom B-v0"]
