"""DistilBERT with its masked-LM head, batch 4, length 128. Needs the transformers package.

tracepipe bench examples/distilbert_mlm.py --backend eager aot_eager inductor --repeat 1

On a machine with no network, set DISTILBERT to a folder that holds the model.
"""

import os

import torch
from transformers import AutoModelForMaskedLM

MODEL = os.environ.get("DISTILBERT", "distilbert/distilbert-base-uncased")
BATCH, LENGTH = 4, 128


def workload(device):
    model = AutoModelForMaskedLM.from_pretrained(MODEL).to(device).eval()
    input_ids = torch.randint(1000, model.config.vocab_size, (BATCH, LENGTH), device=device)
    return model, (input_ids, torch.ones_like(input_ids))
