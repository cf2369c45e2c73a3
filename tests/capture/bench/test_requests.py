"""What is settled before torch is needed: arguments, definitions and the order of work."""

import pytest

import tracepipe
from tests.support import write
from tracepipe.capture.bench.backends import Backend, load_backends
from tracepipe.capture.bench.messages import Settings
from tracepipe.capture.bench.scheduler import turns
from tracepipe.cli.bench import command


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["absent.py"], "absent.py: No such file"),
        (["broken.py"], "broken.py: not valid Python"),
        (["w.py", "broken.py"], "Give one FILE"),
        (["w.py", "--steps", 0], "steps is 0"),
        (["w.py", "--repeat", 0], "repeat is 0"),
        (["w.py", "--timeout", "nan"], "timeout is nan"),
        (["w.py", "--atol", -1], "atol is -1"),
        (["w.py", "--backend-file", "absent.toml"], "absent.toml: cannot read"),
    ],
)
def test_bad_usage_is_refused_and_stores_nothing(cli, tmp_path, args, words):
    write("w.py", "")
    write("broken.py", "def workload(:")
    assert words in cli("bench", *args, status=2).stderr
    assert not (tmp_path / ".tracepipe").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a", "not valid TOML"),
        ("a = 1", "as a [name] table"),
        ("[all]", "other than 'all'"),
        ('["a,b"]', "choose a name"),
        ("[a]\nbackend = 'inductor'", "unknown key 'backend'"),
        ("[a]\ndevices = 'npu'", "devices must be a list"),
        ("[a]\nenv = {A = 1}", "env must be a table of strings"),
        ("[a]\nmode = 'reduce-overhead'", "would run eagerly"),
        ("[a]\ncompile = 'x'\nfactory = 'y'", "not both"),
        ("[a]\ncompile = 'npugraphs'\nnpu_backend = 'dvm'", "needs compile"),
    ],
)
def test_a_bad_definition_names_its_file_and_fault(cli, text, words):
    write("w.py", "")
    error = cli("bench", "w.py", "--backend-file", write("mine.toml", text), status=2).stderr
    assert "mine.toml" in error
    assert words in error


def test_repeats_are_interleaved_and_each_backend_leads_once():
    order = turns("default", [Backend("a"), Backend("b"), Backend("c")], Settings())
    assert " ".join(f"{turn.backend.name}{turn.repeat}" for turn in order) == "a1 b1 c1 b2 c2 a2 c3 a3 b3"


def test_the_help_has_the_protocols_defaults_and_every_backend():
    options = {option.name: option for option in command.params}
    for name in ("warmup", "steps", "repeat", "cache", "timeout_s"):
        assert options[name].default == getattr(Settings(), name)
    assert [options[name].default for name in ("warmup", "steps", "repeat", "cache")] == [5, 20, 3, "cold"]
    assert all(name in options["backends"].help for name in load_backends())


def test_python_refuses_a_function_that_another_process_cannot_find(cli):
    with pytest.raises(tracepipe.TracepipeError, match="top level"):
        tracepipe.measure(lambda device: None)
