"""What the host recorded decides where a step begins, before the kernels' names do."""

from tests.traces import Trace

LAYER = ("norm", "attention", "mlp")


def unit_of(cli, trace):
    path = trace.write("trace.json")
    case = cli.compare(path, path)
    return case["unit"], case["base"]["units"], case["base"]["per_unit"]["kernel_count"]


def test_each_replay_of_a_graph_is_a_step(cli):
    trace = Trace()
    for at in (0, 1000, 2000):
        trace.graph([(name, at + 10 * n + 5, 8) for n, name in enumerate(LAYER * 5)], launched=at)
    assert unit_of(cli, trace) == ("step", 3, 15)


def test_a_users_range_is_a_step(cli):
    trace = Trace()
    for at in (0, 1000):
        trace.span("user_annotation", "forward", at, 500)
        for n, name in enumerate(LAYER * 5):
            trace.kernel(name, at + 10 * n + 5, 8, launched=at + 10 * n + 1)
    assert unit_of(cli, trace) == ("step", 2, 15)
    assert cli.compare("trace.json", "trace.json", "--unit", "iteration")["base"]["units"] == 2


def test_a_call_that_launches_one_kernel_three_times_is_one_iteration(cli):
    trace = Trace()
    for at in range(0, 700, 100):
        trace.span("cpu_op", "custom::add4", at, 50)
        for n in range(3):
            trace.kernel("add", at + 10 * n + 5, 8, launched=at + 10 * n + 1)
    assert unit_of(cli, trace) == ("iteration", 7, 3)


def test_the_layers_of_one_replay_are_no_iterations(cli):
    trace = Trace()
    trace.graph([(name, 10 * n + 5, 8) for n, name in enumerate(LAYER * 11)], launched=0)
    assert unit_of(cli, trace) == ("run", 1, 33)
