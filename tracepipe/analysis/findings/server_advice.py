"""Advice in a server's options, as vLLM 0.36, vllm-ascend and SGLang 1.0 spell them."""

from __future__ import annotations

from tracepipe.phrases import phrase

OVERLAP_PASSES = phrase(
    "Let the server prepare the next pass while the device works. In vLLM that is --async-scheduling: it is on by "
    "default, unless a feature in use rules it out. In SGLang, leave out --disable-overlap-schedule. Structured "
    "output, log probabilities and penalties add to this time. Profiling slows the host too, most of all with Python "
    "stacks, so confirm the gain with the profiler off."
)
TURN_ON_GRAPHS = phrase(
    "See whether the server's graphs are off. In vLLM, leave out --enforce-eager, and check that cudagraph_mode in "
    "--compilation-config is not NONE. In SGLang, leave out --disable-decode-cuda-graph and "
    "--disable-prefill-cuda-graph. These names hold on Ascend too. Profiling slows the host, so confirm the gain "
    "with the profiler off."
)
FREE_THE_HOST = phrase(
    "The server replays a graph already, so this is the work that it launches outside one. Give each worker CPU "
    "cores that nothing else uses; in vllm-ascend, leave enable_cpu_binding on. Profiling slows the host too, most "
    "of all with Python stacks, so confirm the gain with the profiler off."
)
CAPTURE_MORE_SIZES = phrase(
    "Capture the larger batches too, which takes more memory and a longer start. In vLLM, raise "
    "--max-cudagraph-capture-size (with model runner V2, max_decode_cudagraph_capture_requests in "
    "--compilation-config); in SGLang, --cuda-graph-max-bs-decode. Or keep batches within the captured sizes, with "
    "--max-num-seqs in vLLM or --max-running-requests in SGLang."
)
FIND_THE_MISS = phrase(
    "Their size does not explain it, so look for what sets those steps apart. With data parallelism, a prefill on "
    "another rank can keep this one from its graph. In SGLang, --disable-cuda-graph-padding replays only the exact "
    "sizes that were captured."
)
RESTORE_THE_GRAPH = phrase(
    "Find what turned the base's graph off: compare the two sides' options, and what they log at the start. In "
    "vLLM, look at --enforce-eager, cudagraph_mode and the captured sizes; in SGLang, at "
    "--disable-decode-cuda-graph and --cuda-graph-max-bs-decode."
)
CHUNK_PREFILLS = phrase(
    "Prefill in smaller chunks, with the running requests in each pass. In vLLM, keep --enable-chunked-prefill on "
    "and lower --max-num-batched-tokens, or set --long-prefill-token-threshold. In SGLang, lower "
    "--chunked-prefill-size and add --enable-mixed-chunk. A long prompt then waits longer for its first token, and "
    "throughput may fall."
)
