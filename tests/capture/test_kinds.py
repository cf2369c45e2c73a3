"""Prefills, evaluations and checkpoints, with real CPU torch. Each kind of step has an operator of its own."""

import pytest

pytestmark = pytest.mark.usefixtures("warm")

GENERATING = """
    import torch
    class Model(torch.nn.Linear):
        def forward(self, tokens, **options):
            return tokens.erf() if tokens.shape[1] > 1 else tokens.cos()
    model = Model(1, 1)
    def answer(new, **options):
        for length in (9, *[1] * new): model(torch.ones(1, length, dtype=int), **options)
    def generate(new): answer(new)
"""
TRAINING = """
    import torch
    class Model(torch.nn.Linear):
        def forward(self, x): return super().forward(x).cos() if self.training else x.erf()
    model, teacher, x = Model(1, 1), torch.nn.Tanh().eval(), torch.ones(1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    def train(steps):
        for _ in range(steps):
            with torch.no_grad(): teacher(x)
            model.train()(x).backward()
            optimizer.step()
    def evaluate(batches):
        with torch.no_grad():
            for _ in range(batches): model.eval()(x)
    def save(): torch.save(model.state_dict(), "weights.pt")
"""
SLOW_SAVE = """
    import time
    class Large:
        def __reduce__(self): return time.sleep(0.5) or (int, ())
    def save(): torch.save(Large(), "weights.pt")
"""
LLAMA = """
    import torch, transformers
    sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=32, eos_token_id=None, **sizes))
    tokens = torch.arange(12)
"""
RANGES = """
    SELECT name, count(*) FROM host_events WHERE name IN ('prefill', 'evaluation', 'checkpoint') GROUP BY ALL
"""


def steps_with(cli, name):
    return [step for (step,) in cli.sql(f"SELECT step FROM kernels WHERE name = 'aten::{name}' ORDER BY 1")]


def kinds(cli):
    """Warm-up is counted too, since on a busy machine any first step can be slow."""
    counts = dict(cli.sql("SELECT kind, count(*) FROM step_times GROUP BY ALL"))
    ((run_id,),) = cli.sql("SELECT run_id FROM runs")
    assert {kind["name"] for kind in cli.show(run_id)["step_kinds"]} == counts.keys()
    return counts


def codes(capture):
    (run,) = capture.runs
    return [problem.code for problem in run.problems if problem.severity != "info"]


@pytest.mark.parametrize(
    ("script", "prefills", "decodes", "warnings"),
    [
        ("answer(9, use_cache=True)", [0], [3, 4], ["cold_step"]),
        ("generate(9)", [0], [3, 4], ["cold_step"]),
        ("for _ in range(9): generate(9)", [27, 36], [3, 4], []),
        ("generate(4); generate(4)", [4], [3, 5], []),
        ("generate(1)", [0], [2], ["short_window", "cold_step", "cold_step"]),
        ("import tracepipe\nfor _ in range(6): generate(1), tracepipe.step()", [3, 4], [3, 4], []),
        ("answer(9)", [], [3, 4], ["kind_not_recorded"]),
        ("answer(9); answer(9)", [10], [3, 4], []),
        ("for _ in range(9): answer(0, use_cache=True)", [3, 4], [], []),
    ],
)
def test_prefills_and_decodes(cli, capture, script, prefills, decodes, warnings):
    capture("--steps", 2, "--", *capture.script(GENERATING, script))

    assert (steps_with(cli, "erf"), steps_with(cli, "cos"), codes(capture)) == (prefills, decodes, warnings)


def test_the_flag_that_a_warning_names_records_the_prefill(cli, capture):
    capture("--steps", 2, "--warmup", 0, "--", *capture.script(GENERATING, "answer(9)"))

    assert (steps_with(cli, "erf"), steps_with(cli, "cos"), codes(capture)) == ([0], [1], [])


@pytest.mark.parametrize(
    ("script", "evaluated", "ranges", "warnings"),
    [
        ("evaluate(2); save(); train(9); evaluate(2); save()", [], {}, []),
        (
            "train(4); evaluate(2); save(); train(5)",
            [4, 4],
            {"evaluation": 1, "checkpoint": 1},
            ["cold_step"] * 2,
        ),
        (
            "for _ in range(3): train(9); evaluate(2); save()",
            [18, 18],
            {"evaluation": 1, "checkpoint": 1},
            [],
        ),
        ("train(9); evaluate(50); train(1)", [9] * 8, {"evaluation": 1}, ["cold_step"]),
        ("train(1); save(); train(9)", [], {}, ["kind_not_recorded"]),
    ],
)
def test_a_scripts_own_evaluations_and_checkpoints(cli, capture, script, evaluated, ranges, warnings):
    capture("--steps", 2, "--", *capture.script(TRAINING, script))

    assert steps_with(cli, "cos") == [3, 4]
    assert (steps_with(cli, "erf"), dict(cli.sql(RANGES)), codes(capture)) == (evaluated, ranges, warnings)


def test_one_generate_of_a_hugging_face_model_gives_its_prefill_and_decodes(cli, capture, needs_transformers):
    done = capture("--", *capture.script(LLAMA, "model.generate(tokens[None], max_new_tokens=12)"))

    assert steps_with(cli, "embedding") == [0, 3, 4, 5, 6, 7]
    assert "The prefill was recorded cold" in done.err and codes(capture) == ["cold_step"]
    assert kinds(cli) == {"prefill": 1, "decode": 5}


def test_a_trainers_evaluation_and_checkpoint_are_steps_of_their_own(cli, capture, needs_transformers):
    training = """
        data = [{"input_ids": tokens, "labels": tokens}] * 16
        arguments = transformers.TrainingArguments(
            "out", max_steps=10, gradient_accumulation_steps=2, eval_strategy="steps", eval_steps=5,
            report_to=[], use_cpu=True,
        )
        transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8]).train()
    """
    capture("--", *capture.script(LLAMA, training))

    # Step 5 is the first evaluation. The checkpoint comes after the last optimizer step.
    assert steps_with(cli, "embedding") == [3, 3, 4, 4, 5, 6, 6, 7, 7, 8, 8]
    assert dict(cli.sql(RANGES)) == {"evaluation": 1, "checkpoint": 1}
    assert kinds(cli).items() >= {"evaluation": 1, "checkpoint": 1}.items()


def test_a_slow_checkpoint_among_the_steps_is_a_stall_that_names_it(cli, capture):
    capture("--label", "run", "--", *capture.script(TRAINING, SLOW_SAVE, "train(5); save(); train(4)"))

    (stall,) = [finding for finding in cli.show("run")["findings"] if finding["code"] == "stall"]
    assert "checkpoint" in stall["title"] + stall["advice"]


def test_a_checkpoint_that_runs_no_kernel_has_its_length(cli, capture):
    capture("--", *capture.script(TRAINING, SLOW_SAVE, "train(9); save(); train(1)"))

    assert cli.sql("SELECT step_ns >= 5e8 FROM step_times WHERE kind = 'checkpoint'") == [(True,)]
