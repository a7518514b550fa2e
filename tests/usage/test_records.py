"""A model of several columns builds the same text wherever it runs."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import tiny

import gistline
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.models.folder import read_manifest


def table(count, seed):
    rows = [
        {
            "id": f"{seed}-{number}",
            "colour": tiny.COLOURS[number % 4],
            "body": row["text"],
            "summary": f"a {tiny.COLOURS[number % 4]} lamp",
        }
        for number, row in enumerate(tiny.order_rows(count, seed))
    ]
    return pd.DataFrame(rows)


def test_every_door_gives_the_same_text(cli, tiny_model, name, registry):
    import datasets
    import mlflow

    test, settings = table(12, 2), tiny.QUICK | {"data.template": "{colour} hello {body}"}
    splits = {
        "train": datasets.Dataset.from_pandas(table(96, 0)),
        "validation": table(8, 1).to_dict("records"),
        "test": test,
    }
    result = gistline.run("summarize", data=splits, model=tiny_model(), name=name, settings=settings)
    scored = pd.read_json(result.predictions, lines=True, dtype=False)
    assert scored[["id", "colour"]].equals(test[["id", "colour"]])
    assert scored["source"][0] == f"red hello {test['body'][0]}"
    expected, reference = scored["prediction"].tolist(), f"{name}@1"
    assert len(set(expected)) > 1

    model = gistline.load(reference)
    for records in (test, test.to_dict("records"), datasets.Dataset.from_pandas(test)):
        assert model.predict(records) == expected
    test.to_csv("test.csv", index=False)
    assert cli("predict", reference, "--data", "test.csv", "--output", "out.csv").code == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == expected
    assert gistline.run("evaluate", model=reference, data=test).metrics["rougeL"] == result.metrics["rougeL"]
    plain = mlflow.pyfunc.load_model(registry.location(registry.get(reference)))
    assert plain.predict(test) == plain.predict(test.to_dict("records")) == expected
    with pytest.raises(gistline.InputError, match="colour"):
        model.predict(test.drop(columns="colour"))


@pytest.mark.parametrize("record", [{"nonsense": [1]}, {"text": 7}])
def test_python_refuses_a_record_that_holds_no_text(champion, record):
    model = gistline.load("orders")
    with pytest.raises(gistline.InputError, match=r"reads the column text, .* holds no text"):
        model.predict([record])
    assert model.predict([{"text": "7"}]) == ["7"]


def test_every_way_of_predicting_takes_the_prompt_off_once(champion, cli, registry):
    import mlflow

    bundle = Path(shutil.copytree(registry.place(registry.get("orders")).parents[1], "bundle"))
    folder = next(bundle.rglob("gistline.json")).parent
    read_manifest(folder).model_copy(update={"llm_prompt": LlmPrompt(before="Note: ")}).write(folder)

    asked, text = "Note: Note: Hi", "Note: Hi"  # so short that it is returned as it is
    assert gistline.load(folder).predict([asked]) == [text]
    assert cli("predict", folder, asked, "--json").json["text"] == text
    assert mlflow.pyfunc.load_model(str(bundle)).predict([asked]) == [text]
