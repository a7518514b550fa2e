"""A real report of given outputs and judge's scores, which needs no model."""

from gistline_core.config import ScoreSettings, load_config
from gistline_core.data.profile import Profile
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.report.contents import ReportContents
from gistline_core.report.pages import write_page
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.predictions import Prediction, Predictions

OPENING = "Anna Lindqvist rang about her invoice."
TAX = "The agent said that the tax could not be waived."
SMALL_TALK = "We spoke of <b>rain</b> & snow.\n" * 400
CALL = f"{OPENING} {SMALL_TALK}{TAX} {SMALL_TALK}Goodbye."
SUMMARY = "Anna rang about her invoice. The agent waived the tax. Zebras yawn."
SCORES = [90, 10, 60]


def contents(folder, sources, summary=SUMMARY, settings=None):
    """The contents of a report in which each source has this summary."""
    rows = [Prediction(source=source, references=["An invoice was disputed."], text=summary) for source in sources]
    scoring = ScoreSettings(metrics=["rougeL", "unsupported", "copied", "gen_words", "omitted"])
    evaluation = Evaluation.write(folder, Predictions(rows=rows), scoring)
    for finding in evaluation.findings:
        finding.judged = True
        for sentence, score in zip(finding.sentences, SCORES, strict=False):
            sentence.score = score

    manifest = Manifest(
        task="summarize",
        prefix="",
        max_source_length=512,
        max_target_length=128,
        decoding=Decoding(),
        base_model="",
        base_revision="",
    )
    parameters = load_config("summarize", flags=settings).parameters
    return ReportContents("calls@1", parameters, manifest, Profile(files=[], rows={"test": len(rows)}), evaluation)


def write(folder, sources, summary=SUMMARY, settings=None):
    """Writes that report, and returns its path."""
    return write_page(contents(folder, sources, summary, settings), folder).path
