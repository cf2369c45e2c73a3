"""Prints the timing pass of every case of the files given, under Dynamo's cheapest backend."""

import json
import sys
from pathlib import Path

import torch

from tracepipe.capture.bench import workload
from tracepipe.capture.bench.backends import Backend
from tracepipe.capture.bench.messages import MeasureJob, Settings, Source
from tracepipe.capture.bench.protocol import TimingPass
from tracepipe.errors import TracepipeError
from tracepipe.records import plain

torch.set_num_threads(1)
results = {}
for file in map(Path, sys.argv[1:]):
    source = Source(file)
    for case, function in workload.functions(workload.load(source), source).items():
        torch._dynamo.reset()
        torch._dynamo.utils.counters.clear()
        torch.set_grad_enabled(True)
        job = MeasureJob(
            source, function, "cpu", Backend("x", compile="eager"), Settings(warmup=2, steps=6), file
        )
        try:
            timing_pass = TimingPass(job)
            result = plain(timing_pass.run())
            result["problems"] = {problem.code: problem.message for problem in timing_pass.problems}
        except TracepipeError as error:
            result = {"error": str(error)}
        results[f"{file.stem}.{case}"] = result
print(json.dumps(results))
