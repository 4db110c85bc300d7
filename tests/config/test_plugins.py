"""References and their settings, as far as they can be tested without building a network."""

import os
import re
import shutil
from pathlib import Path

import pytest

import tfrl
from tfrl import InputError
from tfrl.config.catalog import SECTIONS, SETTINGS, SettingsSource
from tfrl.config.consent import Consent
from tfrl.config.plugins import is_reference, load_reference
from tfrl.config.reading import files
from tfrl.config.reading.flags import COMMON, HelpRequested, Parser, layers_from
from tfrl.config.released import own_defaults, saved_layer
from tfrl.config.resolve import merge, resolve
from tfrl.config.wording import PHRASES, in_words
from tfrl.job.resuming import refuse_changed_settings
from tfrl.studies.study import read_study

TAGS = {"gym", "state"}
CODE = """
import pathlib, tfrl
pathlib.Path(__file__).with_suffix(".imported").open("a").write("x")
class Counts:
    class Settings(tfrl.Settings):
        cell_size: float = tfrl.setting(0.5, "width of a 100% counted cell", above=0)
        wrap: bool = False
        alpha: tuple[int, ...] = tfrl.setting((1, 2), "a keyword of A2C elsewhere")
class Steps:
    class Settings(tfrl.Settings):
        leap: int = tfrl.setting(2, "how far")
    def update(self): ...
record = tfrl.Algorithm("q", Steps.Settings, learner=Steps, num_envs=3, aliases={"jump": "leap"})
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(CODE)
    return f"{tmp_path.resolve()}/mine.py"


def layers(flags):
    parser = Parser("test", "")
    parser.add_settings(SECTIONS)
    return layers_from(parser.read(flags.split()))


def values(flags):
    return resolve(layers(flags), TAGS).values()


def imports(folder="."):
    marker = Path(folder, "mine.imported")
    return len(marker.read_text()) if marker.exists() else 0


def checkpoint(mine, **settings):
    own = {"curiosity": f"{mine}:Counts", "cell_size": 0.25, "wrap": False, "alpha": [1, 2]}
    return {"settings": values("--curiosity rnd") | own | settings, "env_traits": sorted(TAGS), "ranks": 1}


def their_run(mine, **settings):
    Path("run").mkdir()
    Path("run/progress.csv").touch()
    saved = checkpoint(mine, **settings)
    del saved["settings"]["int_gamma"]
    Path("run/config.yaml").write_text(files.dump(saved["settings"]))
    return saved


def test_what_counts_as_a_reference():
    assert all(map(is_reference, ["a.b:C", "a:B.c", "my code/a-1.py:b", "/a:b/c.py:D"]))
    assert not any(map(is_reference, ["rnd", "dmc/walker-walk", "a:Task-v0", "a.py", "a.py:", ":B", None, 3]))


def test_own_settings_are_flags_and_the_file_runs_once(mine):
    found = values("--cell-size 2e-1 --wrap --curiosity mine.py:Counts --alpha 3 4 --algo a2c")
    assert found.items() >= {"curiosity": f"{mine}:Counts", "cell_size": 0.2, "wrap": True, "alpha": [3, 4]}.items()
    assert values("--curiosity ./mine.py:Counts")["cell_size"] == 0.5
    assert imports() == 1


def test_a_files_paths_start_at_its_folder_and_its_settings_go_with_its_plugin(tmp_path):
    Path("lab").mkdir()
    shutil.move("mine.py", "lab")
    Path("lab/a.yaml").write_text("curiosity: mine.py:Counts\ncell_size: 3")
    assert "cell_size" not in values("--config lab/a.yaml --curiosity rnd")
    assert not imports("lab")
    found = values("--config lab/a.yaml --wrap")
    assert (found["curiosity"], found["cell_size"]) == (f"{tmp_path.resolve()}/lab/mine.py:Counts", 3)
    Path("again.yaml").write_text(files.dump(found))
    assert values("--config again.yaml") == found


def test_a_pipe_of_settings_survives_being_read_for_its_plugins(mine):
    reader, writer = os.pipe()
    os.write(writer, f"curiosity: {mine}:Counts".encode())
    os.close(writer)
    assert values(f"--config /dev/fd/{reader} --cell_size 2")["cell_size"] == 2
    os.close(reader)


def test_python_passes_objects(mine):
    class Local:
        class Settings(tfrl.Settings):
            reach: int = tfrl.setting(1, "how deep")

    given = {"curiosity": Local, "algo": load_reference("mine.py:record"), "reach": 4, "jump": 7}
    config = resolve(files.read_layers(given), TAGS)
    assert (config[Local.Settings].reach, config.values()["leap"], config.values()["algo"]) == (4, 7, f"{mine}:record")
    assert "q" not in config.tags


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--curiosity mine.py:Counts --cell_size 0", "cell_size must be above 0"),
        ("--curiosity mine.py:Counts --cell_sise 1", "did you mean --cell_size"),
        ("--cell_size 1", "unknown setting --cell_size"),
        ("--curiosity mine.py:Count", "mine.py has no Count; did you mean Counts"),
        ("--curiosity mien.py:Counts", "there is no file"),
        ("--curiosity mine.py", "or your own as file.py:Object"),
        ("--torso absent.module:f", "no module absent is installed"),
        ("--algo mine.py:Counts", "is no tfrl.Algorithm"),
        ("--algo mine.py:Steps --cliprange 0.1", "cliprange would be ignored.* has your own learner"),
    ],
)
def test_bad_flags_are_explained(flags, message):
    with pytest.raises(InputError, match=message):
        values(flags)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("lr: float = 0.1", "lr, but that name is taken by tfrl"),
        ("n_steps: int = 1", "taken by tfrl"),
        ("cell_size: float = 0.5", "taken by .*mine.py:Counts"),
        ("size: dict = None", "must be a bool, int, float or str"),
        ("size = tfrl.setting(1, '')", "cannot be read"),
        ("size: int = tfrl.setting(1, '', least=0)", "cannot be read"),
        ("size: int = tfrl.setting(1, '', minimum=2)", "impossible default: size must be at least 2"),
        ("size: int = 1 / 0", r"ZeroDivisionError: division by zero \(.*other.py, line \d\)"),
        ("size: int =", "SyntaxError.*line 4"),
    ],
)
def test_bad_declarations_are_explained(line, message):
    Path("other.py").write_text(f"import tfrl\nclass Loss:\n  class Settings(tfrl.Settings):\n    {line}\n")
    with pytest.raises(InputError, match=message):
        values("--curiosity mine.py:Counts --aux_losses other.py:Loss")


def test_help_leads_with_own_and_then_common_settings():
    with pytest.raises(HelpRequested) as request:
        layers("--help all --curiosity mine.py:Counts")
    flags = re.findall(r"^  --(\w+)", str(request.value).partition("Settings of mine.py:Counts")[2], re.MULTILINE)
    assert flags[:23] == ["cell_size", "wrap", "alpha", *COMMON]
    assert sorted(flags[3:]) == sorted(
        "lambda" if name == "lam" else name for name in SETTINGS if SETTINGS[name].is_listed
    )


def test_conditions_read_as_english():
    conditions = [each.only for each in (*SECTIONS, *SETTINGS.values())]
    conditions += [condition for declared in SETTINGS.values() for condition, _ in declared.other_defaults]
    assert {tag for condition in conditions for tag in re.findall(r"\w+", condition)} <= PHRASES.keys()
    assert in_words("ppo|control") == "PPO, DDPG or SAC"
    assert (
        in_words("dmc pixels rollout|atari") == "an on-policy learner and control-suite pixels, or with an Atari game"
    )


@pytest.mark.parametrize("consent", ["--allow mine.py", "--allow {mine}", "--curiosity mine.py:Counts"])
def test_a_runs_settings_import_only_what_is_allowed_or_named(mine, consent):
    their_run(mine)
    for flags in ("", "--allow other.py", "--cell_size 1", "--help"):
        with pytest.raises(InputError, match=f"give --allow {mine} "):
            values(f"--config run {flags}")
    assert "cell_size" not in values("--config run --curiosity icm")
    assert not imports()
    assert values(f"--config run {consent.format(mine=mine)}")["cell_size"] == 0.25


def test_an_allowed_file_stands_in_for_the_one_that_the_run_names(mine):
    Path("theirs").mkdir()
    their_run(Path(shutil.copy(mine, "theirs")).resolve())
    assert values("--config run --allow mine.py")["curiosity"] == f"{mine}:Counts"
    assert (imports(), imports("theirs")) == (1, 0)


@pytest.mark.parametrize("kind", ["env", "img_source"])
def test_a_saved_env_or_background_waits_until_an_env_is_made(mine, kind):
    saved = saved_layer(checkpoint(mine, **{"curiosity": "rnd", kind: f"{mine}:Counts"}))
    assert resolve([saved, *files.read_layers({}, base=[saved])], TAGS).values()["cell_size"] == 0.25
    with pytest.raises(InputError, match="give --allow"):
        Consent().check_imports([saved])
    assert not imports()


def test_a_saved_env_cannot_wait_if_the_model_needs_it(mine):
    saved = SettingsSource({"env": f"{mine}:Counts", "privileged": ("states",)}, "saved")
    with pytest.raises(InputError, match="give --allow"):
        files.read_layers({}, base=[saved])
    assert not imports()


def test_a_saved_env_that_is_no_gymnasium_id_needs_consent():
    saved = SettingsSource({"env": "shutil:rmtree"}, "saved")
    with pytest.raises(InputError, match="give --allow shutil "):
        Consent().check_imports([saved])
    Consent(("shutil",)).check_imports([saved])
    Consent().check_imports([SettingsSource({"env": "gymnasium.envs:CartPole"}, "saved")])


def test_resuming_compares_references_as_text(mine):
    saved = their_run(mine)
    assert "curiosity" not in own_defaults(saved | {"chosen": []})
    with pytest.raises(InputError, match=r"curiosity was '.*mine.py:Counts' and is now 'rnd'.*run/config.yaml,"):
        refuse_changed_settings(Path("run"), saved, resolve(layers("--curiosity rnd"), TAGS), 1)
    Path("moved").mkdir()
    shutil.copy(mine, "moved")
    refuse_changed_settings(
        Path("run"), saved, resolve(layers("--curiosity moved/mine.py:Counts --cell_size .25"), TAGS), 1
    )
    with pytest.raises(InputError, match=r"cell_size was 0\.25 and is now 0\.5"):
        refuse_changed_settings(Path("run"), saved, resolve(layers("--curiosity moved/mine.py:Counts"), TAGS), 1)
    assert not imports()


def test_a_study_sweeps_a_plugins_setting_where_it_applies(mine, monkeypatch):
    study = Path("study.yaml").absolute()
    study.write_text("env: CartPole-v1\ngrid:\n  curiosity: [rnd, mine.py:Counts]\n  cell_size: [1, 2]")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    read = read_study(study)
    cells = [(cell.settings["curiosity"], cell.settings.get("cell_size")) for cell in read.cells]
    assert cells == [("rnd", None), (f"{mine}:Counts", 1), (f"{mine}:Counts", 2)]
    assert read.plugins == (f"{mine}:Counts",)
    assert merge(files.read_layers(read.cells[2].settings))["cell_size"] == 2
    study.write_text(study.read_text().replace("cell_size", "cell_sise"))
    with pytest.raises(InputError, match="unknown setting cell_sise; did you mean cell_size"):
        read_study(study)
