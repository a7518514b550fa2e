import subprocess
import sys

import pytest

from gistline_core.config import load_config
from gistline_core.config.loading import SHIPPED_CONFIGS
from gistline_core.errors import InputError


def test_later_sources_win(tmp_path):
    first, second = tmp_path / "first.yaml", tmp_path / "second.yaml"
    first.write_text("parameters: {name: first, train: {seed: 1, max_steps: 1, warmup_steps: 1, logging_steps: 1}}")
    second.write_text("parameters: {train: {seed: 2, max_steps: 2, warmup_steps: 2}}")
    flags = {"train.seed": 3, "train.max_steps": 3}
    parameters = load_config("mlm", [first, second], flags, ["train.seed=4"]).parameters
    train = parameters.train
    assert train.seed == 4
    assert train.max_steps == 3
    assert train.warmup_steps == 2
    assert train.logging_steps == 1
    assert parameters.name == "first"
    assert train.learning_rate == 5e-5


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("data.target=no", "no"),
        ("data.target=007", "007"),
        ("data.target=2024", "2024"),
        ("data.target=[a, b]", ["a", "b"]),
        ("model.prefix=summarize: ", "summarize: "),
        ("model.prefix=", ""),
        ("model.prefix='translate English to German: '", "translate English to German: "),
        ("model.prefix='it''s: '", "it's: "),
        ("model.prefix='a' or 'b'", "'a' or 'b'"),
        ("data.template='{title}: {text}'", "{title}: {text}"),
        ("train.learning_rate=3e-5", 3e-5),
        ("train.eval_strategy=no", "no"),
        ("model.random_init=True", True),
    ],
)
def test_set_keeps_text_as_text(override, expected):
    section, key = override.partition("=")[0].split(".")
    assert load_config(overrides=[override]).parameters.model_dump()[section][key] == expected


def test_all_problems_come_at_once_with_the_nearest_key():
    overrides = [
        "train.learning_rat=1",
        "generate.num_beams=0",
        "num_beams=2",
        "steps.train.settings.resources.gpu_count=1",
        "steps.train_model.settings.resources.gpus=1",
        "steps.evaluate_model.settings.resource.gpu_count=1",
        "steps.load_data.settings.resources.memory=lots",
        "name=large",
        "epochs=2",
        "oops",
    ]
    with pytest.raises(InputError) as raised:
        load_config("summarize", ["absent.yaml"], overrides=overrides)
    for expected in [
        "train.learning_rat: unknown key. Did you mean learning_rate?",
        "generate.num_beams: Input should be greater than or equal to 1",
        "Did you mean generate.num_beams?",
        "steps.train: unknown key. Did you mean train_model?",
        "resources.gpus: unknown key. Did you mean gpu_count?",
        "Did you mean resources?",
        "Did you mean train.num_train_epochs?",
        "such as 16GB",
        "name the T5 sizes",
        "write KEY=VALUE",
        "absent.yaml: no such config file",
    ]:
        assert expected in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("parameters:\n  name: a\n  name: b\n", "line 3: found duplicate key"),
        ("parameters:\n\tname: a\n", "line 2"),
        ("- a\n- b\n", "expected keys"),
        ("train:\n  seed: 1\n", "Put it under `parameters:`"),
        ("parameters:\n  train: {learning_rate: null}\n", "only with optim: adafactor"),
        ("parameters:\n  train: {eval_steps: 5}\n", "go together"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(files=[tmp_path / "bad.yaml"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    text = "parameters:\r\n  train:\r\n  model:\r\n    prefix: 'résumé: '\r\n"
    (tmp_path / "saved.yaml").write_bytes(text.encode(encoding))
    assert load_config(files=[tmp_path / "saved.yaml"]).parameters.model.prefix == "résumé: "


@pytest.mark.parametrize("path", sorted(SHIPPED_CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_shipped_config_is_found_by_name_and_headed_by_its_command(path):
    assert load_config(files=[path.stem]) == load_config(files=[f"configs/{path.name}"]) == load_config(files=[path])
    assert path.read_text().startswith("# python run.py --pipeline ")


def test_a_step_with_several_gpus_trains_in_as_many_processes():
    config = load_config(overrides=["steps.train_model.settings.resources.gpu_count=4"])
    assert config.with_processes().train.processes == 4


def test_a_config_error_needs_no_heavy_library():
    script = (
        "import sys; from gistline.cli import execute;"
        "code = execute(['--pipeline', 'summarize', '--set', 'train.epoch=1']);"
        "print(code, sorted({'torch', 'transformers', 'zenml', 'mlflow', 'pandas'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=SHIPPED_CONFIGS.parent, capture_output=True, text=True)
    assert done.stdout == "2 []\n"
