"""Runs code under a profiler, and the bench protocol. Called, it profiles a block and stores the run:

with tracepipe.capture(label="pr") as run:
    for batch in batches:
        model(batch)
        run.step()
"""
