"""Which of a matrix's cases run when."""

import pytest


def tiered(cases, quick=(), slow=(), name=None):
    """Parameters that `make test` runs if they are `quick`, CI if they are `slow`, and `make test-full` otherwise."""
    assert all(case in cases for case in [*quick, *slow])
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[] if case in quick else [pytest.mark.slow if case in slow else pytest.mark.full],
            id=name and name(case),
        )
        for case in cases
    ]


def one_a_domain(tasks):
    """The last of each domain's `domain-task` names."""
    return list({task.split("-")[0]: task for task in tasks}.values())
