"""Ranks that round differently, as on hosts with other processors, keep equal weights and statistics."""

import functools
import json
import sys
from pathlib import Path

import pytest

from tests import jobs
from tests.learners.recipes import RECIPES
from tests.parts import small
from tests.toys import Matching, write_expert
from tfrl.world import connect

OLD_PROCESSOR = ["OPENBLAS_CORETYPE=Nehalem", "ONEDNN_MAX_CPU_ISA=SSE41", "XLA_FLAGS=--xla_cpu_max_isa=SSE4_2"]
PIXELS = {"image_size": 16, "frame_stack": 2, "img_source": "noise"}
PARTS = {
    **{name: {"curiosity": name} for name in ("rdb", "db", "cdb", "icm", "rnd", "disagreement", "e3b", "re3")},
    "control features": {"rdb_features": "control"},
    "foreground": {"foreground": "learned", "foreground_steps": 8, "image_size": 48, "curiosity": "none"},
    "consistency": {"aux_losses": ["consistency"], "curiosity": "none"},
}


def agent_of(name, folder):
    if name == "gail":
        env = functools.partial(Matching, actions="box")
        write_expert(path := Path(folder, f"expert-{connect().rank}.npz"), env())
        return small("GAIL", env, expert_dataset=path)
    return RECIPES[name].agent() if name in RECIPES else small("PPO", "dmc/cartpole-swingup", **PIXELS | PARTS[name])


@pytest.mark.xla
@pytest.mark.parametrize(
    "names",
    [
        pytest.param(["trpo", "sac"], marks=pytest.mark.slow),
        pytest.param(
            [name for name in [*RECIPES, "gail", *PARTS] if name not in ("trpo", "sac")], marks=pytest.mark.full
        ),
    ],
    ids=["some", "others"],
)
def test_a_rank_with_an_older_processor_agrees(names, tmp_path):
    script = [sys.executable, "-m", "tests.world.test_processors", tmp_path, *names]
    result = jobs.execute([jobs.MPIRUN, "-np", 1, *script, ":", "-np", 1, "env", *OLD_PROCESSOR, *script])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == dict.fromkeys(names, 1)


if __name__ == "__main__":
    world = connect()
    models = ((name, agent_of(name, sys.argv[1]).learn(512)._model) for name in sys.argv[2:])
    counts = {name: len(set(world.gather(model.digest()))) for name, model in models}
    if world.rank == 0:
        print(json.dumps(counts))
