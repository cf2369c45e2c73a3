"""`capture --server`: drives the profiler of a running vLLM or SGLang server."""
