"""Why a backend did not pass is still Chinese once stored. The user's own words stay."""

from pathlib import Path

from tracepipe.capture.runfile import write_run_file
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing
from tracepipe.records import Filing, Measurement
from tracepipe.render.language import Translator


def test_stored_reasons_are_translated_to_any_depth(cli):
    late = phrase("stopped at the time limit of {seconds:g} s", seconds=5)
    raised = phrase("it raised {error}", error="ValueError: Gap")
    wrong = phrase("{call} is wrong: {fault}.", call=phrase("The first call"), fault=raised)
    failed = Capturing.BACKEND_FAILED.problem(phrase("Failed: {fault}. See {log}", fault=late, log="x.log"))
    times = {"eager_us": 2, "steady_us": 2, "first_call_us": 2}
    for backend, measurement, problems in (
        ("eager", Measurement(correct=True, **times), []),
        ("late", Measurement("failed", late), [failed]),
        ("wrong", Measurement("ok", wrong, correct=False, **times), [Capturing.WRONG_RESULT.problem(wrong)]),
    ):
        Path(backend).mkdir()
        write_run_file(Path(backend), Filing(label="all", backend=backend), {}, problems, measurement)
        cli("ingest", backend)
    for command in (("show", "all", "--all"), ("report", "--matrix", "--format", "text")):
        text = "".join(cli(*command, "--lang", "zh", status=None).stdout.split())
        assert all("".join(Translator("zh")(reason).split()) in text for reason in (late, wrong))
        assert "ValueError:Gap" in text
        assert "timelimit" not in text


def test_one_word_can_have_two_meanings():
    assert [Translator("zh")("Gap"), Translator("zh")("Gap", sense="in a history")] == ["间隙", "缺失"]
    assert Translator()("Gap", sense="in a history") == "Gap"
