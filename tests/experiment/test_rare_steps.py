"""A synthetic job in which every fifth step has an optimizer."""

import json
import os

from tests.experiment.scenes import COMMAND, ONCE, SCRIPT, named
from tests.support import write

RARE = SCRIPT.replace("range(1, 5)", "range(model.STEPS)").replace(
    "model.KERNELS", "model.KERNELS + [('ApplyAdamW', 'AI_CORE', model.OPTIMIZER_US)] * (step % 5 == 2)"
)


def version(project, name, optimizer_us, steps=10, **changes):
    model = f"{named(name, **changes)}OPTIMIZER_US, STEPS = {optimizer_us}, {steps}\n"
    return project.commit(name, {"run.py": RARE, "model.py": model})


def test_ab_stops_at_a_slower_kind_though_another_is_unsettled(cli, project):
    version(project, "old", 500)
    version(project, "new", 900, matmul_us=781)

    done = cli("ab", "HEAD~1", "main", "--threshold=1%", "--format", "json", *COMMAND)

    result = json.loads(done.stdout)
    assert (result["verdict"], result["repeats"]) == ("slower", 3)
    assert "After pair 3: kernel time of “with ApplyAdamW” +25.4%" in done.stderr


def test_bisect_follows_the_slower_kind_past_a_commit_that_sped_up_the_rest(cli, project):
    good = version(project, "good", 500)
    version(project, "another mix", 500, steps=8)
    version(project, "quicker", 500, matmul_us=600)
    culprit = version(project, "slow optimizer", 1200, matmul_us=600)
    version(project, "tidy", 1200, matmul_us=600)

    result = json.loads(cli("bisect", good, "main", *ONCE, *COMMAND).stdout)

    assert result["comparison"]["verdict"] == "slower"
    assert (result["first_bad"], round(result["steps"][-1]["change"], 2)) == (culprit, 0.33)


def test_a_kind_that_only_some_runs_hold_is_judged_on_those(cli, project):
    # The second pair of runs has no optimizer.
    lacks = "import os\nLACKS = len(open(os.environ['RUN_LOG']).readlines()) in (2, 3)\n"
    write(os.environ["RUN_LOG"], "")
    script = lacks + RARE.replace("(step % 5 == 2)", "(step % 5 == 2 and not LACKS)")
    for name, us in {"old": 500, "new": 900}.items():
        project.commit(name, {"run.py": script, "model.py": f"{named(name)}OPTIMIZER_US, STEPS = {us}, 10\n"})

    result = json.loads(cli("ab", "HEAD~1", "main", "--max-repeats=5", "--format", "json", *COMMAND).stdout)

    assert (result["verdict"], result["repeats"]) == ("slower", 4)
