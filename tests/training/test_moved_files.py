"""A run knows its clips and demonstrations by their content, wherever they lie."""

import shutil

import pytest
from PIL import Image

from benchmarks.jobs import read_results
from tests.parts import small
from tests.toys import Matching, write_expert
from tfrl.config.reading.files import read_layers
from tfrl.core.errors import InputError
from tfrl.job.job import prepare
from tfrl.job.resuming import open_run
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.world import SoloWorld

SETTINGS = {"image_size": 16, "curiosity": "none", "img_source": "images"}


def paint(path, color):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (20, 20), color).save(path)


def train(logdir, clips, steps):
    small("PPO", "dmc/cartpole-swingup", logdir=logdir, resource_files=clips, **SETTINGS).learn(steps)


def reopen(logdir, **settings):
    job = prepare(read_layers({"config": logdir, "logdir": logdir, "num_timesteps": 256, **settings}), SoloWorld())
    try:
        with open_run(logdir, job) as run:
            assert run.checkpoint["progress"]["timesteps"] == 128
    finally:
        job.envs.close()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run, and its pictures in a folder that has since been renamed."""
    folder = tmp_path_factory.mktemp("original")
    for name, color in {"a.bmp": "red", "b.bmp": "blue"}.items():
        paint(folder / "clips" / name, color)
    train(folder / "run", folder / "clips", 128)
    train(folder / "straight", folder / "clips", 256)
    (folder / "clips").rename(folder / "moved")
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original / "run", tmp_path / "run")


@pytest.fixture
def clips(original, tmp_path):
    return shutil.copytree(original / "moved", tmp_path / "clips")


def rewrite(run, change):
    checkpoint = Checkpoints(run).latest()
    change(checkpoint)
    Checkpoints(run).save(128, checkpoint, keep=2)


def without_digests(checkpoint):
    """As the first release wrote it."""
    checkpoint["backgrounds"] = {"training": list(checkpoint.pop("sources")["training"]), "evaluation": []}


def test_moved_and_renamed_files_resume_exactly(original, run, clips, caplog):
    (clips / "a.bmp").rename(clips / "a copy.bmp")
    train(run, clips, 256)
    assert read_results(run) == read_results(original / "straight")
    assert caplog.messages == []


def test_other_files_under_the_same_names_are_refused(run, clips):
    paint(clips / "b.bmp", "green")
    with pytest.raises(InputError, match=r"resource_files \(changed: \S*b.bmp\)"):
        reopen(run, resource_files=clips)


def test_a_file_that_changes_in_place_or_moves_in_the_order_is_noticed(run, clips, caplog):
    rewrite(run, lambda checkpoint: checkpoint["settings"].update(resource_files=[str(clips)]))
    (clips / "a.bmp").rename(clips / "c.bmp")
    reopen(run, resource_files=clips)
    assert "in another order, so the resumed run is not bit-exact" in caplog.text
    paint(clips / "b.bmp", "green")
    with pytest.raises(InputError, match=r"changed: \S*b.bmp"):
        reopen(run, resource_files=clips)


def test_a_checkpoint_without_digests_goes_by_names_and_says_so(run, clips, caplog):
    rewrite(run, without_digests)
    reopen(run, resource_files=clips)
    assert "only by name" in caplog.text
    (clips / "a.bmp").rename(clips / "c.bmp")
    with pytest.raises(InputError, match=r"new: \S*c.bmp"):
        reopen(run, resource_files=clips)


def test_it_goes_by_the_old_files_where_they_still_exist(original, run, clips, caplog):
    rewrite(run, without_digests)
    old = [str(path) for path in sorted((original / "moved").iterdir())]
    rewrite(run, lambda checkpoint: checkpoint["backgrounds"].update(training=old))
    reopen(run, resource_files=clips)
    assert caplog.messages == []
    paint(clips / "b.bmp", "green")
    with pytest.raises(InputError, match="other content"):
        reopen(run, resource_files=clips)


@pytest.mark.slow
def test_demonstrations_may_move_but_not_change(tmp_path):
    expert = write_expert(tmp_path / "expert.npz", Matching())
    small("GAIL", "tests.toys:Matching-v0", logdir=tmp_path / "run", expert_dataset=expert, g_step=1).learn(128)
    reopen(tmp_path / "run", expert_dataset=expert.rename(tmp_path / "moved.npz"))
    with pytest.raises(InputError, match="other content in expert_dataset"):
        reopen(tmp_path / "run", expert_dataset=write_expert(tmp_path / "other.npz", Matching(), episodes=9))


def test_a_shortened_config_is_named_and_restored_beside_it(run, clips):
    with pytest.raises(InputError, match=r"--config \S*config.yaml, or"):
        reopen(run, resource_files=clips, lr=0.5)
    lines = (run / "config.yaml").read_text().splitlines(keepends=True)
    (run / "config.yaml").write_text("".join(line for line in lines if not line.startswith("nepochs")))
    with pytest.raises(InputError, match=r"nepochs was 1 .*config.restored.yaml \(its config.yaml is damaged"):
        reopen(run, resource_files=clips)
    reopen(run, resource_files=clips, config=run / "config.restored.yaml")
