"""Profiles small Hugging Face models of random weights, with a range around each module of a block."""

import sys

import torch
import transformers as hf

SIZE = {"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 4, "num_attention_heads": 4}
SIZE |= {"vocab_size": 2000, "num_key_value_heads": 2}
MODELS = {
    "llama-eager": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**SIZE, attn_implementation="eager")),
    "mixtral": lambda: hf.MixtralForCausalLM(hf.MixtralConfig(**SIZE, num_local_experts=4)),
    "qwen3": lambda: hf.Qwen3ForCausalLM(hf.Qwen3Config(**SIZE, head_dim=64)),
}
RANGES = {"self_attn": "attention", "mlp": "ffn", "block_sparse_moe": "ffn"}


def in_range(name, forward):
    def ranged(*args, **options):
        with torch.profiler.record_function(name):
            return forward(*args, **options)

    return ranged


for argument in sys.argv[1:]:
    name, _, trains = argument.partition(":")
    torch.manual_seed(0)
    model, tokens = MODELS[name]().train(bool(trains)), torch.randint(2000, (2, 96))
    for path, module in model.named_modules():
        if block := RANGES.get(path.rpartition(".")[2]) or ("Norm" in type(module).__name__ and "norm"):
            module.forward = in_range(block, module.forward)
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=3)
    with (
        torch.profiler.profile(record_shapes=True, schedule=schedule) as profiler,
        torch.set_grad_enabled(bool(trains)),
    ):
        for step in range(4):
            output = model(tokens, labels=tokens if trains else None)
            if trains:
                output.loss.backward()
            if step < 3:
                profiler.step()
    profiler.export_chrome_trace(f"{argument.replace(':', '-')}.json")
