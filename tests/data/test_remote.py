import functools
import io
import json
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import fsspec
import pytest

from gistline_core.errors import InputError

CSV = "text,summary\n007,null\n"


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    import datasets
    import huggingface_hub

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / ".cache")
    return datasets


@pytest.fixture
def address(tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_remote_folder(bench):
    memory, folder = fsspec.filesystem("memory"), f"memory://{bench.folder.name}"
    memory.pipe({f"{folder}/train.csv": CSV.encode(), f"{folder}/test/a.csv": b"text,summary\na,b\n"})
    assert bench.read(folder) == [("007", "null"), ("a", "b")]


def test_a_url_is_read_and_its_query_is_not_recorded(bench, address):
    bench.write("a.csv", CSV)
    assert bench.read(f"{address}/a.csv?token=secret") == [("007", "null")]
    assert bench.profile.files[0].name == f"{address}/a.csv"
    with pytest.raises(InputError, match=r"b\.csv was not found"):
        bench.read(f"{address}/b.csv?token=secret")


def test_a_download_goes_through_the_proxy(bench, address, monkeypatch):
    bench.write("http:/127.0.0.1:1/a.csv", CSV)  # a proxy is asked for the whole address
    monkeypatch.setenv("http_proxy", address)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert bench.read("http://127.0.0.1:1/a.csv") == [("007", "null")]


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"set/{name}.csv", text)
    return content.getvalue()


def test_a_zip_file_on_a_server_is_downloaded_once(bench, address, capsys):
    bench.write("a.zip", zipped(train=CSV, test="text,summary\na,b\n"))
    assert bench.read(f"{address}/a.zip?token=secret") == [("007", "null"), ("a", "b")]
    assert capsys.readouterr().err.count("GET /a.zip?token=secret") == 1
    assert "secret" not in bench.profile.model_dump_json()
    assert bench.read(f"{address}/a.zip/set/test.csv") == [("a", "b")]


def test_a_zip_file_in_a_remote_store(bench):
    path = f"memory://{bench.folder.name}/a.zip"
    fsspec.filesystem("memory").pipe(path, zipped(jan=CSV, feb="text,summary\na,b\n", old=CSV))
    assert bench.read(f"{path}/set/jan.csv") == [("007", "null")]
    assert bench.read(path, train="set/[fj]*.csv") == [("a", "b"), ("007", "null")]


@pytest.mark.parametrize(("name", "problem"), [("missing.zip", "was not found"), ("a.zip", "not a zip file")])
def test_a_failed_download_hides_the_password(bench, address, name, problem):
    bench.write("a.zip", CSV)
    with pytest.raises(InputError, match=problem) as refusal:
        bench.read(f"{address.replace('://', '://anna:secret@')}/{name}?token=secret")
    assert "secret" not in str(refusal.value)


def test_an_unknown_protocol_is_explained(bench):
    with pytest.raises(InputError, match="Protocol not known"):
        bench.read("nowhere://a.csv")


def test_a_saved_datasets_folder(bench, datasets):
    texts = {"train": ["a", "b"], "validation": ["c"], "test": ["d"]}
    parts = {name: datasets.Dataset.from_dict({"text": v, "summary": v}) for name, v in texts.items()}
    datasets.DatasetDict(parts).save_to_disk(bench.folder / "saved", num_shards={"train": 2})
    assert bench.split(bench.folder / "saved") == texts
    assert bench.profile.warnings == []


def test_a_hub_dataset_is_read_by_config_with_its_text_unchanged(bench, datasets):
    configs = "".join(f"- config_name: {name}\n  data_files: {name}.csv\n" for name in ("old", "new"))
    bench.write("set/README.md", f"---\nconfigs:\n{configs}---\n")
    bench.write("set/old.csv", "text,summary\na,b\n")
    bench.write("set/new.csv", CSV)
    assert bench.read(f"hf:{bench.folder}/set", hub_config="new") == [("007", "null")]
    with pytest.raises(InputError, match=r"(?s)'old', 'new'.*data\.hub_config"):
        bench.read(f"hf:{bench.folder}/set")


def test_a_hub_dataset_script_is_not_run(bench, datasets):
    bench.write("set/set.py", f"open({str(bench.folder / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="script"):
        bench.read(f"hf:{bench.folder}/set")
    assert not (bench.folder / "ran").exists()


def test_a_hub_dataset_as_its_card_describes_it(bench, datasets):
    files = "".join(f"  - split: {split}\n    path: {split}.zip\n" for split in ("train", "test", "ca_test"))
    bench.write(
        "set/README.md",
        f"---\nconfigs:\n- config_name: default\n  column_names: [summary, text]\n  data_files:\n{files}---\n",
    )
    for split in ("train", "test", "ca_test"):
        with zipfile.ZipFile(bench.folder / f"set/{split}.zip", "w") as archive:
            archive.writestr("rows.csv", f"007,{split}\n")
    assert bench.read(f"hf:{bench.folder}/set") == [("train", "007"), ("test", "007")]


@pytest.mark.parametrize("unlabelled", [{}, {"summary": ""}])
def test_a_hub_test_split_without_targets_is_replaced(bench, datasets, unlabelled):
    bench.write("set/README.md", "---\nconfigs:\n- config_name: default\n  field: rows\n---\n")
    rows = [{"text": text, "summary": summary} for text, summary in bench.pairs(100)]
    bench.write("set/train.json", json.dumps({"drafts": rows[:1], "rows": rows}))
    bench.write("set/test.json", json.dumps({"rows": [{"text": "secret"} | unlabelled]}))
    assert sum(map(len, bench.split(f"hf:{bench.folder}/set").values())) == 100
    assert "has no targets" in bench.profile.warnings[0]
