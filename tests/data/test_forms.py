"""The shapes in which people keep their pairs."""

import json
import zipfile
from itertools import cycle
from unittest.mock import Mock

import pytest

from gistline_core.config import load_config
from gistline_core.data.readers import limits
from gistline_core.errors import InputError
from gistline_core.tasks import TASKS

PAIRS = [("The pump failed.\nIt was old.", "Pump failed."), ("The gate stuck.", "Gate stuck."), ("Café shut.", "Shut.")]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_several_columns_and_a_template(bench):
    path = bench.write("a.csv", "Kind,text,summary\n007,{a},b\n,c,d\n")
    assert bench.read(path, source=["kind", "text"]) == [("007\n{a}", "b"), ("c", "d")]
    assert bench.read(path, template="{kind}: {text} {{x}}") == [("007: {a} {x}", "b"), (": c {x}", "d")]
    assert load_config(overrides=["data.template={a}: {b}"]).parameters.data.sources == ["a", "b"]
    with pytest.raises(InputError, match="no single column"):
        bench.read(path, template="{text.__class__}")


@pytest.mark.parametrize(
    ("key", "role", "text", "user", "assistant"),
    [("messages", "role", "content", "user", "assistant"), ("conversations", "from", "value", "human", "gpt")],
)
def test_chats(bench, key, role, text, user, assistant):
    chats = [[("system", "Be brief."), (user, a), (assistant, b)] for a, b in PAIRS]
    chats.append([(user, "a"), (assistant, "b")] * 2)
    records = ({"source": "forum", key: [{role: who, text: words} for who, words in chat]} for chat in chats)
    assert bench.read(bench.write("a.jsonl", lines(records))) == PAIRS
    assert list(bench.left_out().values()) == [[4]]


def test_instructions(bench):
    records = [{"instruction": "Shorten.", "input": "a b", "output": "a"}, {"instruction": "Greet.", "output": "Hi"}]
    assert bench.read(bench.write("a.json", json.dumps(records))) == [("Shorten.\na b", "a"), ("Greet.", "Hi")]


def test_lists_of_records(bench):
    turns = [{"speaker": "A", "content": "Hi."}, {"speaker": "B", "content": "Bye."}]
    path = bench.write("a.jsonl", lines([{"turns": turns, "summary": "s", "pairs": [{"en": "a", "de": "b"}] * 2}]))
    assert bench.read(path, source="turns") == [("A: Hi.\nB: Bye.", "s")]
    assert bench.read(path, source="turns.content") == [("Hi. Bye.", "s")]
    assert bench.read(path, source="en", target="de") == [("a", "b")] * 2
    with pytest.raises(InputError, match=r"such as pairs\.en"):
        bench.read(path, source="pairs")


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [
        ("articles/local/{}.txt", "summaries/local/{}.txt", {}),
        ("News Articles/{}.txt", "Summaries/{}.md", {"source": "News Articles", "target": "Summaries"}),
        ("doc_{}/text.txt", "doc_{}/abstract.txt", {"source": "text", "target": "abstract"}),
        ("doc_{}/text.txt", "doc_{}/abstract.txt", {"source": "text.txt", "target": "abstract.txt"}),
        ("test/article_{}.txt", "test/summary_{}.txt", {}),
    ],
)
def test_a_file_for_each_document(bench, source, target, names):
    for number, (text, summary) in enumerate(PAIRS):
        bench.write("d/" + source.format(number), text.replace("\n", "\r\n") + "\r\n")
        bench.write("d/" + target.format(number), summary)
    bench.write("d/" + source.format(9), "Alone.")
    assert bench.read(bench.folder / "d", **names) == PAIRS
    assert (bench.left_out(), source.format(9) in bench.profile.warnings[0]) == ({"no target": [4]}, True)


def test_stories(bench):
    bench.write("d/1.story", "One.\n\nTwo.\n\n@highlight\n\nFirst\n\n@highlight\n\nSecond\n")
    assert bench.read(bench.folder / "d") == [("One.\n\nTwo.", "First\nSecond")]


@pytest.mark.parametrize(
    ("source", "target", "names"),
    [
        ("src-train.txt", "tgt-train.txt", {}),
        ("en/train.txt", "de/train.txt", {"source": "en", "target": "de"}),
        ("ours.txt", "theirs.txt", {"source": "ours.txt", "target": "theirs.txt"}),
    ],
)
def test_aligned_files_under_any_names(bench, source, target, names):
    bench.write(f"d/{source}", "a\nb\n")
    bench.write(f"d/{target}", "x\ny\n")
    for place in ({}, {"train": source}):
        assert bench.read(bench.folder / "d", TASKS["translate"].columns, **names | place) == [("a", "x"), ("b", "y")]


def test_a_translation_memory(bench):
    unit = '<tu><tuv xml:lang="de-DE"><seg>Tür</seg></tuv><tuv xml:lang="en-GB"><seg>{}</seg></tuv></tu>'
    marked = 'A <bpt i="1">&lt;b&gt;</bpt>red<ept i="1">&lt;/b&gt;</ept> <hi>door</hi> &amp; key'
    memory = f'<tmx><header srclang="en-GB"/><body>{unit.format(marked) * 2000}</body></tmx>'
    path = bench.write("a.tmx", memory.encode("utf-16"))
    assert bench.read(path) == bench.read(path, source="en", target="DE") == [("A red door & key", "Tür")] * 2000
    with pytest.raises(InputError, match="not valid XML"):
        bench.read(bench.write("b.tmx", memory[:-20]))


def memory(*segments, declaration=""):
    """A translation memory with a unit for each segment. The case of its codes alternates."""
    units = "".join(
        f'<tu><tuv xml:lang="{source}"><seg>{segment}</seg></tuv><tuv xml:lang="{target}"><seg>x</seg></tuv></tu>'
        for segment, (source, target) in zip(segments, cycle([("en-GB", "de"), ("EN-gb", "DE")]))
    )
    return f'{declaration}<tmx><header srclang="en-GB"/><body>{units}</body></tmx>'


def test_a_break_in_a_translation_memory_parts_words(bench):
    content = memory('do<ph type="lb"/>not', "One. <ph>&lt;br&gt;</ph>Two<ph/>.", "<bpt/>B<ept/>old")
    assert [source for source, _ in bench.read(bench.write("a.tmx", content))] == ["do not", "One. Two.", "Bold"]


def test_a_translation_memory_is_read_in_the_encoding_that_it_declares(bench):
    content = memory("5 €", declaration='<?xml version="1.0" encoding="ISO-8859-15"?>')
    assert bench.read(bench.write("a.tmx", content.encode("iso8859-15"))) == [("5 €", "x")]


def test_a_deeply_nested_translation_memory_is_refused(bench):
    with pytest.raises(InputError, match="unit 1 is nested too deeply"):
        bench.read(bench.write("a.tmx", memory("<hi>" * 5000 + "a" + "</hi>" * 5000)))


def test_a_zip_file_is_a_folder_with_a_limit(bench, monkeypatch):
    with zipfile.ZipFile(path := bench.folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("set/train.csv", "text,summary\n" + "a,b\n" * 20_000)
        archive.writestr("set/test.csv", "text,summary\nc,d\n")
        archive.writestr("__MACOSX/set/._test.csv", "x")
    assert bench.read(path) == bench.read(bench.folder) == [("a", "b")] * 20_000 + [("c", "d")]
    assert bench.read(path / "set" / "test.csv") == [("c", "d")]
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 20)
    with pytest.raises(InputError, match="unpacks to over"):
        bench.read(path)


@pytest.mark.parametrize("members", [["set\\", "set\\train.csv"], ["/", "set/data/deep/train.csv"]])
def test_zip_files_as_other_tools_write_them(bench, members):
    with zipfile.ZipFile(path := bench.folder / "Export [1]::a.ZIP", "w") as archive:
        archive.writestr(members[0], "")
        archive.writestr(members[1], "text,summary\na,b\n")
    assert bench.read(path) == [("a", "b")]
    assert bench.read(path, train="*.csv") == [("a", "b")]


def test_a_zip_file_is_indexed_once_for_all_its_members(bench, monkeypatch):
    with zipfile.ZipFile(path := bench.folder / "a.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"{number}.story", "Text.\n@highlight\nGist")
    monkeypatch.setattr(zipfile, "ZipFile", opened := Mock(wraps=zipfile.ZipFile))
    assert bench.read(path) == [("Text.", "Gist")] * 20
    assert opened.call_count == 1


def test_a_link_to_a_folder_is_followed(bench):
    elsewhere = bench.write("elsewhere/a.csv", "text,summary\na,b\n").parent
    (bench.folder / "d").mkdir()
    (bench.folder / "d/train").symlink_to(elsewhere)
    assert bench.read(bench.folder / "d") == [("a", "b")]


def test_a_split_as_a_list_or_a_glob(bench):
    for name in ("jan", "feb", "old"):
        bench.write_pairs(f"d/{name}.jsonl", [(name, "s")])
    for train in (["feb.jsonl", "jan.jsonl"], "[fj]*.jsonl"):
        assert bench.read(bench.folder / "d", train=train) == [("feb", "s"), ("jan", "s")]


def test_corrections_replace_or_add(bench):
    pairs, new = bench.pairs(100), bench.pairs(102)[100:]
    before = bench.split(path := bench.write_pairs("a.jsonl", pairs))
    fixes = bench.write(
        "fixes.jsonl", lines({"source": a, "target": b} for a, b in [(pairs[0][0].upper(), "better"), *new])
    )
    settings = {"corrections": str(fixes), "source": "text", "target": "summary"}
    after = bench.split(path, **settings)
    assert set(after["train"]) == {*before["train"], pairs[0][0], *dict(new)}
    assert bench.profile.corrections.model_dump() == {"replaced": 1, "added": 2}
    assert bench.read(path, **settings) == [(pairs[0][0], "better"), *pairs[1:], *new]


def test_copies_and_one_target_are_named(bench):
    with pytest.raises(InputError, match="copies of 1 source"):
        bench.split(bench.write_pairs("a.jsonl", [("same text", "s")] * 500))
    bench.split(bench.write_pairs("b.jsonl", [(text, "TODO") for text, _ in bench.pairs(100)]))
    assert bench.profile.warnings == ["Every target is the same. Check data.target."]


def test_warnings_quote_none_of_the_data(bench):
    rows = "".join(f"""private {n}\t"['private café, for the private room']"\t\n""" for n in range(100))
    content = f"text\tsummary\tnote\n{rows}" + "private\t\t\n" * 20
    bench.split(bench.write("a.tsv", content))
    warnings = "\n".join(bench.profile.warnings)
    for kind in ("incomplete", "is the same", "swapped"):
        assert kind in warnings
    assert "private" not in warnings.replace(str(bench.folder), "")
    assert "café" not in warnings
