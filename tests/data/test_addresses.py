"""An address's password and query are replaced by variables, which only the reader resolves."""

import traceback

import pytest
from private_files import LOGIN, QUERY, password_server

from gistline_core.addresses import redacted, with_secrets, with_secrets_in_variables, without_secrets
from gistline_core.errors import InputError


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://anna:MADEUP@host:8000/a.csv?sig=MADEUP&to=a@b/c", "https://host:8000/a.csv"),
        ("https://MADEUP@host/a.csv", "https://host/a.csv"),
        ("https://anna:a@MADEUP@[::1]:8000/a@b.csv", "https://[::1]:8000/a@b.csv"),
        ("https://host:8000?to=a@b&sig=MADEUP", "https://host:8000"),
        ("https://host/a.zip?sig=MADEUP/set/train.csv", "https://host/a.zip/set/train.csv"),
        ("zip://a.csv::https://anna:MADEUP@host/a.zip?sig=MADEUP", "zip://a.csv::https://host/a.zip"),
        ("s3://key:a/MADEUP?b@bucket/checkpoints", "s3://bucket/checkpoints"),
        ("az://container/a.csv?sig=MADEUP", "az://container/a.csv"),
    ],
)
def test_a_secret_is_replaced_and_put_back(address, shown):
    stored = with_secrets_in_variables({"data": {"train": [address]}})["data"]["train"][0]
    assert "MADEUP" not in stored
    assert with_secrets(stored) == address
    assert with_secrets_in_variables(address) == with_secrets_in_variables(stored) == stored
    assert without_secrets(address) == without_secrets(stored) == shown


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/day=?/part=1/*.csv",
        "abfss://container@account.dfs.core.windows.net/a.csv",
        "hf://datasets/owner/name@main/a.csv",
        "what?.csv",
        "Is https://host/?a=b down? {text}",
    ],
)
def test_what_holds_no_secret_stays(text):
    assert with_secrets_in_variables(text) == text


def test_addresses_that_differ_only_in_their_queries_stay_apart():
    addresses = [f"https://host/rows.csv?split={split}" for split in ("train", "test")]
    assert list(map(with_secrets, with_secrets_in_variables(addresses))) == addresses


def test_only_gistlines_variables_are_resolved_and_a_missing_one_is_named(bench, monkeypatch):
    assert with_secrets("https://host/a.csv?$PATH") == "https://host/a.csv?$PATH"

    bench.write("a.csv", "text,summary\na,b\n")
    with password_server(bench.folder) as host:
        address = f"http://$GISTLINE_SECRET_LOGIN@{host}/a.csv?$GISTLINE_SECRET_QUERY"
        monkeypatch.setenv("GISTLINE_SECRET_LOGIN", LOGIN)
        with pytest.raises(InputError, match="needs the variable GISTLINE_SECRET_QUERY"):
            bench.read(address)
        monkeypatch.setenv("GISTLINE_SECRET_QUERY", QUERY)
        assert bench.read(address) == [("a", "b")]


@pytest.mark.parametrize("spelt", [str, with_secrets_in_variables])
@pytest.mark.parametrize("login", ["anna:MADEUP-WRONG", "anna:MADEUP/WRONG"])
def test_the_traceback_of_a_refused_download_holds_no_secret(bench, spelt, login):
    with password_server(bench.folder) as host:
        address = spelt(f"http://{login}@{host}/a.csv?{QUERY}")
        with pytest.raises(InputError, match=rf"http://{host}/a\.csv") as refusal:
            bench.read(address)
    assert "MADEUP" not in "".join(traceback.format_exception(refusal.value))


def test_a_password_that_a_parser_quotes_is_redacted():
    assert redacted("Bad port 'MADEUP'", "ftp://anna:MADEUP/x@host/a.csv") == "Bad port '…'"
