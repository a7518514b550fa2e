"""Only the annotations that stand are targets."""

import json

import pytest

from gistline_core.errors import InputError


def annotation(state=None, **fields):
    results = [{"from_name": name, "type": "textarea", "value": {"text": [text]}} for name, text in fields.items()]
    return {"result": results} | (state or {})


def export(bench, *annotations_of_tasks):
    tasks = [{"data": {"text": f"text {n}"}, "annotations": one} for n, one in enumerate(annotations_of_tasks)]
    return bench.write("a.json", json.dumps(tasks))


@pytest.mark.parametrize("settings", [{}, {"source": "data.text", "target": "annotations.result.value.text"}])
@pytest.mark.parametrize(
    "state", [{"was_cancelled": True}, {"last_action": "rejected"}, {"reviews": [{"accepted": False}]}]
)
def test_label_studio_gives_the_annotations_that_stand(bench, settings, state):
    bad = annotation(state, answer="bad")
    path = export(bench, [bad], [annotation(answer="a"), bad, annotation(answer="b")], [])
    assert bench.read(path, **settings) == [("text 1", "a", "b")]
    assert [(entry.reason, entry.count) for entry in bench.profile.left_out] == [("no target", 2)]


def test_one_of_several_text_fields_must_be_named(bench):
    path = export(bench, [annotation(gist="a", comment="Hard one.")])
    with pytest.raises(InputError, match=r"(?s)annotations\.gist.*annotations\.comment"):
        bench.read(path)
    assert bench.read(path, target="annotations.gist") == [("text 0", "a")]


def test_a_record_that_was_rejected_in_prodigy_has_no_target(bench):
    records = [{"text": "a", "summary": answer, "answer": answer, "_task_hash": 1} for answer in ("accept", "reject")]
    assert bench.read(bench.write("a.json", json.dumps(records))) == [("a", "accept")]
