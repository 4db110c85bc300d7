"""Settings as people type and save them, and files that would take too long to read."""

import json
import string
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.config.test_settings import layers
from tfrl.cli.trained import add_playing_flags, agent_parser
from tfrl.config.catalog import SETTINGS
from tfrl.config.reading import files
from tfrl.config.reading.documents import MAX_DEPTH, MAX_VALUES
from tfrl.config.resolve import merge
from tfrl.core.errors import InputError

SWITCHES = [name for name, declared in SETTINGS.items() if declared.type in (bool, bool | None)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, path=Path("mine.yaml")):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return merge(layers("--config", path))


@pytest.mark.parametrize("text", ["1,024", "256,2,048", "1 024", "[1,000]"])
def test_a_thousands_separator_makes_no_layers(text):
    with pytest.raises(InputError, match=r"hidden_sizes .* thousands separators"):
        layers("--hidden_sizes", *text.split())
    with pytest.raises(InputError, match=r"hidden_sizes .* thousands separators"):
        read(f"hidden_sizes: {text}")


def test_a_list_that_may_be_one_number_is_pointed_out(caplog):
    assert read("hidden_sizes: 64,128\nobs_indices: 1,100") == {"hidden_sizes": (64, 128), "obs_indices": (1, 100)}
    assert not caplog.text
    assert merge(layers("--hidden_sizes", "1,536")) == {"hidden_sizes": (1, 536)}
    assert "write 1536" in caplog.text


def test_a_point_between_thousands_is_not_taken_for_decimals():
    with pytest.raises(InputError, match=r"num_timesteps .* thousands"):
        read("num_timesteps: 100.000")
    assert read("num_timesteps: 100.0\ngamma: 1.000") == {"num_timesteps": 100, "gamma": 1}


def test_every_boolean_setting_works_bare_and_with_a_value():
    assert {"color_video", "keep_floor", "aug"} < set(SWITCHES)
    for spelling, expected in {"--{}": True, "--{} yes": True, "--{} 0": False, "--{}=false": False}.items():
        words = " ".join(spelling.format(name) for name in SWITCHES).split()
        assert merge(layers(*words)) == dict.fromkeys(SWITCHES, expected)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a", {"run": Path("a"), "best": False}),
        ("a --best", {"best": True}),
        ("--best a", {"run": Path("a"), "best": True}),
        ("--best true a --stochastic=no", {"run": Path("a"), "best": True, "stochastic": False}),
        ("a --best --best 0", {"best": False}),
        ("--best 1", {"run": Path("1"), "best": True}),
        ("--color_video a --keep_floor 1", {"run": Path("a"), "color_video": "1", "keep_floor": "1"}),
    ],
)
def test_a_commands_own_switches_do_too(words, expected):
    Path("1").mkdir()
    parser = agent_parser("evaluate", "")
    add_playing_flags(parser)
    assert vars(parser.read(words.split())).items() >= expected.items()


def test_undecodable_bytes_in_a_flag_are_refused_except_in_paths_that_can_hold_them():
    with pytest.raises(InputError, match="comments holds bytes that are not UTF-8"):
        layers("--comments", "caf\udce9")
    paths = {"logdir": "caf\udce9", "resource_files": ("caf\udce9",)}
    assert merge(layers("--logdir", "caf\udce9", "--resource_files", "caf\udce9")) == read(files.dump(paths)) == paths


@pytest.mark.parametrize(("encoding", "text"), [("cp1251", "опыт"), ("shift_jis", "実験"), ("cp1252", "été")])
def test_a_regional_encoding_is_refused(encoding, text):
    for content in (f"seed: 3  # {text}", f"resource_files: [{text}]", f'{{"logdir": "{text}"}}', f"{text}: 1"):
        with pytest.raises(InputError, match=r"mine.yaml: .* save the file as UTF-8"):
            read(content.encode(encoding))


def test_tabs_and_no_break_spaces_separate_but_stay_inside_quotes():
    text = 'comments:\t"a\\"\tb\u00a0c"\t# why\nexp_name:\u00a0\'\td\u00a0\''
    assert read(text) == {"comments": 'a"\tb\u00a0c', "exp_name": "\td\u00a0"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("hidden_sizes: " + "[" * 5000 + "]" * 5000, f"nested at most {MAX_DEPTH} deep"),
        ('{"hidden_sizes": ' + "[" * 5000 + "]" * 5000 + "}", f"nested at most {MAX_DEPTH} deep"),
        ('{"hidden_sizes": ' + "[" * 50 + "]" * 50 + "}", f"nested at most {MAX_DEPTH} deep"),
        ("seed:\n" + "- " * 5000, f"nested at most {MAX_DEPTH} deep"),
        ("seed: &a [*a]", f"nested at most {MAX_DEPTH} deep"),
        ("seed: &a {<<: *a}", f"nested at most {MAX_DEPTH} deep"),
        (f"a: &a [{'1,' * 100}]\nb: &b [{'*a,' * 100}]\nc: [{'*b,' * 100}]", f"{MAX_VALUES:,} values.*aliases"),
        (f"comments: &a {'x' * 50_000}\nresource_files: [{'*a,' * 400}]", "16 MB, with its aliases"),
        (f"hidden_sizes: [{'1,' * 10**6}]", f"{MAX_VALUES:,} values"),
        ("#" * (2**24 + 1), "16 MB"),
        ("? [a]\n: 1", "a name must be plain text"),
        ('comments: "\\UFFFFFFFF"', "backslash"),
    ],
    ids=lambda value: value[:24],
)
def test_outsized_files_are_refused_at_a_stated_limit(content, cause):
    with pytest.raises(InputError, match=f"mine.yaml: .*{cause}"):
        read(content)
    with pytest.raises(InputError, match=cause):
        files.read_document(Path("mine.yaml"), depth=4)


@pytest.mark.parametrize(("length", "repeats"), [(2000, 1), (40, 2)])
def test_includes_are_limited_however_they_multiply(length, repeats):
    for number in range(length):
        Path(f"{number}.yaml").write_text(f"config: [{f'{number + 1}.yaml,' * repeats}]")
    Path(f"{length}.yaml").write_text("seed: 1")
    with pytest.raises(InputError, match=r"^0.yaml: \S+.yaml: config may include at most 100 files"):
        layers("--config", "0.yaml")
    assert merge(layers("--config", f"{length - 5}.yaml")) == {"seed": 1}


def test_repeats_of_a_large_file_count_towards_the_total():
    Path("large.json").write_text(json.dumps({"comments": "x" * 2**20}))
    with pytest.raises(InputError, match="32 MB in all"):
        layers("--config", *["large.json"] * 33)


def test_a_wrong_value_is_not_repeated_at_length():
    with pytest.raises(InputError) as refusal:
        read(f"algo: {'x' * 10_000}")
    assert len(str(refusal.value)) < 500


def values_of(declared):
    if declared.choices:
        return st.sampled_from(declared.choices)
    lowest = max(declared.minimum or 0, declared.above or 0)
    counts = st.integers(int(lowest) + 1, declared.maximum or 10**9) if "int" in str(declared.type) else None
    kinds = {
        "tuple[int": lambda: st.lists(counts, min_size=1, max_size=3).map(tuple),
        "tuple[str": lambda: st.lists(st.text(min_size=1), max_size=3).map(tuple),
        "Keywords": lambda: st.dictionaries(st.text(), st.integers() | st.text()).map(declared.parse),
        "bool": st.booleans,
        "int": lambda: counts,
        "float": lambda: st.floats(lowest, declared.maximum or 1e9, exclude_min=True),
        "str": lambda: st.text(string.printable + "\u00a0é実", min_size=1),
    }
    return next(make for kind, make in kinds.items() if kind in str(declared.type))()


FREE = sorted(SETTINGS.keys() - {"allow_pickle", "envs_per_process", "batch_size", "env_kind"})
ANY_SETTINGS = st.lists(st.sampled_from(FREE), min_size=1, max_size=8, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: values_of(SETTINGS[name]) for name in names})
)


@given(
    settings=ANY_SETTINGS,
    write=st.sampled_from([files.dump, json.dumps, lambda values: yaml.safe_dump(values, default_flow_style=True)]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_any_settings_survive_any_way_of_saving_them(tmp_path_factory, settings, write, encoding, newline):
    content = write(settings).replace("\n", newline).encode(encoding)
    assert read(content, tmp_path_factory.mktemp("saved") / "mine.yaml") == settings


PIECES = [
    "lr",
    "config",
    "policy_kwargs",
    "normalize",
    "A-v0",
    "train_freq",
    "algo: dqn\n",
    "policy",
    "dict(",
    "1",
    "<<",
]
PIECES += [": ", "\n", "\n  ", "- ", "&a ", "*a", "!!float ", "? ", *"[]{}(),'\"\\|#=~\t\u00a0"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.binary(max_size=20), min_size=10))
def test_any_file_gives_settings_or_one_line(tmp_path_factory, contents):
    path = tmp_path_factory.mktemp("garbled") / "mine.yaml"
    for content in contents:
        try:
            outcome = read(content, path)
        except InputError as error:
            outcome = str(error)
        assert outcome.startswith(str(path)) if isinstance(outcome, str) else outcome.keys() <= SETTINGS.keys()
