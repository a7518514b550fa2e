"""A file's text is read rightly or refused, and never garbled."""

import tracemalloc

import pytest

from gistline_core.config import DataSettings
from gistline_core.data.readers.datafile import DataFile
from gistline_core.errors import InputError

ENGLISH = "The café in Zürich charged me £12 twice and I don’t want a voucher."
GERMAN = "Die Tür der Küche schließt nicht mehr und müsste getauscht werden."
RUSSIAN = "Сегодня идёт дождь, и мы едем на вокзал."
PLAIN_ROWS = "plain words,here\n" * 100_000


def table(text):
    return f'text,summary\n"{text}",a\n'


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "My order came late, the “gift” was missing, and I don’t want a voucher from the café."),
        ("cp1252", "Le café est fermé à côté de l’hôtel, où nous étions déjà allés."),
        ("cp1252", GERMAN),
        ("cp1250", "Dziś pada deszcz, więc jedziemy na dworzec autobusem. Proszę zamknąć drzwi."),
        ("cp1251", RUSSIAN),
        ("cp1254", "Dosya açılamadı, çünkü başka bir kullanıcı tarafından kullanılıyor. Lütfen yeniden deneyin."),
        ("shift_jis", "今日は雨が降っています。駅までバスで行きます。"),
        ("gbk", "今天下雨了，我们坐公共汽车去车站。"),
        ("utf-16-le", "Only ASCII, which with its zero bytes is valid UTF-8 too."),
    ],
)
def test_an_encoding_that_chardet_is_sure_of_is_read_without_a_warning(bench, encoding, text):
    assert bench.read(bench.write("a.csv", table(text).encode(encoding))) == [(text, "a")]
    assert bench.profile.warnings == []


def test_the_profile_names_the_encoding(bench):
    bench.read(bench.write("a.csv", table(GERMAN).encode("cp1252")))
    assert ("Encoding", "Windows-1252") in bench.profile.facts()


@pytest.mark.parametrize(
    ("encoding", "text", "shown"),
    [
        ("mac_roman", ENGLISH, "'café' in MacRoman, 'cafŽ' in Windows-1252"),
        ("cp850", GERMAN, "'Tür' in cp437"),
        ("cp1254", "Kapı açık. Şehirde yağmur yağıyor.", "'açık.' in Windows-1254"),
        ("cp1252", "Price £5, € 6", "A word reads"),
        ("cp1252", "naïve, 20°C", "A word reads"),
    ],
)
def test_an_unclear_encoding_is_refused_until_it_is_named(bench, encoding, text, shown):
    path = bench.write("a.csv", table(text).encode(encoding))
    with pytest.raises(InputError, match=rf"(?s)encoding is unclear.*{shown}.*--set data\.encoding="):
        bench.read(path)
    assert bench.read(path, encoding=encoding) == [(text, "a")]


def test_a_long_text_that_two_encodings_fit_equally_is_refused(bench):
    text = (
        "We waited for an hour at the station, and then the driver told us that there would be no other train "
        "in the evening, so the whole group had to walk back to the hotel near the river with our naïve guide."
    )
    with pytest.raises(InputError, match="encoding is unclear"):
        bench.read(bench.write("a.csv", table(text).encode("cp850")))


@pytest.mark.parametrize("text", ["é", "Ã©", "a\0é", "~{<:Ky2;S{#,NpJ)l6HK!#~}", "<meta charset=koi8-r> é"])
def test_valid_utf_8_is_read_as_utf_8(bench, text):
    assert bench.read(bench.write("a.csv", table(text))) == [(text, "a")]


def test_a_named_encoding_leaves_the_unicode_files_of_a_folder_alone(bench):
    for name, encoding in {"train": "cp1251", "dev": "utf-8", "test": "utf-16"}.items():
        bench.write(f"{name}.csv", table(RUSSIAN).encode(encoding))
    assert bench.read(bench.folder, encoding="cp1251") == [(RUSSIAN, "a")] * 3


def test_a_named_encoding_that_looks_like_ascii_is_used(bench):
    assert bench.read(bench.write("a.csv", table("雨").encode("iso2022_jp")), encoding="iso2022_jp") == [("雨", "a")]


def test_a_named_encoding_that_is_unknown_or_wrong_is_refused(bench):
    path = bench.write("a.csv", table(RUSSIAN).encode("cp1251"))
    with pytest.raises(InputError, match="'hex' is unknown"):
        bench.read(path, encoding="hex")
    with pytest.raises(InputError, match="line 2: the text is not valid ASCII"):
        bench.read(path, encoding="ascii")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(bench, encoding):
    content = f"text,summary\n{PLAIN_ROWS}the café’s menu,b\n"
    assert bench.read(bench.write("a.csv", content.encode(encoding)))[-1] == ("the café’s menu", "b")


def test_the_last_line_of_a_large_file_can_settle_its_encoding(bench):
    content = "text,summary\n" + f"{GERMAN},a\n" * 5000 + "„Ja“ für 5 €,b\n"
    assert bench.read(bench.write("a.csv", content.encode("cp1252")))[-1] == ("„Ja“ für 5 €", "b")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(("first", "last", "line"), [("utf-8", "cp1252", 100_003), ("cp1252", "utf-8", 2)])
def test_a_file_that_mixes_utf_8_with_another_encoding_is_refused_at_the_line(bench, first, last, line, line_end):
    content = (table(GERMAN) + PLAIN_ROWS).encode(first) + f"{GERMAN},b\n".encode(last)
    with pytest.raises(InputError, match=f"line {line}: the text is not valid UTF-8"):
        bench.read(bench.write("a.csv", content.replace(b"\n", line_end)))


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", GERMAN), ("cp1251", RUSSIAN), ("gbk", "我们坐公共汽车去车站")]
)
def test_a_named_encoding_does_not_garble_the_lines_that_are_utf_8(bench, encoding, text):
    path = bench.write("a.csv", table(text).encode(encoding) + f"{text},b\n".encode())
    with pytest.raises(InputError, match="line 3: this line is UTF-8, but other lines are not"):
        bench.read(path, encoding=encoding)


@pytest.mark.parametrize(
    ("encoding", "text", "lookalike"),
    [("cp1252", GERMAN, "Fuß…"), ("cp1251", RUSSIAN, "Ні"), ("gbk", "下雨了", "谢谢")],
)
def test_a_line_that_is_valid_utf_8_by_chance_is_read_in_the_named_encoding(bench, encoding, text, lookalike):
    assert lookalike.encode(encoding).decode("utf-8") != lookalike
    path = bench.write("a.csv", f"{table(text)}{lookalike},b\n".encode(encoding))
    assert bench.read(path, encoding=encoding) == [(text, "a"), (lookalike, "b")]


def test_a_utf_8_file_with_a_terminals_escapes_is_not_read_in_the_named_encoding(bench):
    path = bench.write("a.csv", table("\x1b[1m" + "plain " * 1000) + f"{GERMAN},b\n")
    assert bench.read(path, encoding="cp1252")[-1] == (GERMAN, "b")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_finding_the_encoding_of_a_large_file_takes_little_memory(bench, encoding):
    def peak_bytes(lines):
        file = DataFile("a.txt", bench.write("a.txt", f"{GERMAN * 10}\n".encode(encoding) * lines), DataSettings())
        tracemalloc.start()
        try:
            assert next(file.lines()).startswith(GERMAN)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(500) + 2**20 > peak_bytes(30_000)
