"""No command's output replaces one of its inputs, or a file of the store."""

import shutil
from pathlib import Path

import fsspec
import pytest

from gistline_core.batch.output_file import OutputFile
from gistline_core.errors import InputError
from gistline_core.files import hash_folder


@pytest.fixture
def inputs(champion, orders):
    """Data, links to it and a config file, in the working directory. Gives the hash of them all."""
    shutil.copytree(orders, "data")
    Path("data/validation.jsonl").rename("linked.jsonl")
    Path("data/validation.jsonl").symlink_to("../linked.jsonl")
    Path("data/notes.html").write_text("<p>mine</p>")
    Path("link.html").symlink_to("data/test.jsonl")
    Path("job.jsonl").write_text('{"parameters": {"shards": 1}}')
    return hash_folder(Path())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("models compare orders orders --data data/test.jsonl --output data/test.jsonl", "is the input itself"),
        ("models compare orders orders --data data/test.jsonl --output link.html", "is the input itself"),
        ("models compare orders orders --set data.test=data/te* --output link.html", "is the input itself"),
        ("models compare orders orders --data data --output data/notes.html", "would replace a file of data"),
        ("models compare orders orders --output linked.jsonl", "ends in .html"),
        ("predict orders --data data --output data/train.jsonl", "would replace a file of data"),
        ("predict orders --data data --output linked.jsonl", "would replace a file of data"),
        ("predict orders --data linked.jsonl --output file://HERE/linked.jsonl", "is the input itself"),
        ("--pipeline predict --model orders --data data --output data/train.jsonl --dry-run", "would replace"),
        ("--pipeline predict --model orders --data data --output job.jsonl --config job.jsonl", "config files"),
    ],
)
def test_an_input_is_not_replaced(inputs, cli, line, cause):
    assert cause in cli(*line.replace("HERE", str(Path.cwd())).split()).refusal
    assert hash_folder(Path()) == inputs


def test_the_stores_files_are_not_replaced(champion, orders, cli):
    for line in (
        ["models", "compare", "orders", "orders", "--output", champion.report],
        ["predict", "orders", "--data", orders, "--output", champion.predictions],
        ["models", "export", "orders", f"{champion.model_dir}/out"],
    ):
        assert "inside the store" in cli(*line).refusal


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.html"])
def test_a_command_that_writes_beside_its_data_can_be_repeated(inputs, cli, output):
    command = ["models", "compare", "orders", "orders"] if output == "out.html" else ["predict", "orders"]
    for _ in range(2):
        run = cli(*command, "--data", "data", "--output", f"data/{output}", settings={"score.judge": "off"})
        assert run.code == 0, run.err


def test_a_file_in_a_bucket_is_not_replaced(name):
    fsspec.filesystem("memory").pipe(f"/{name}/data/train.csv", b"text,summary\n")
    with pytest.raises(InputError, match="is the input itself"):
        OutputFile(f"memory://{name}/data/train.csv", [f"memory://{name}//data/train.csv"])
    with pytest.raises(InputError, match="would replace a file"):
        OutputFile(f"memory://{name}/data/train.csv", [f"memory://{name}/data/"])
