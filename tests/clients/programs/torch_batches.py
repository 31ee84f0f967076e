"""Four models on a card of 4 GiB. Each trains at the batch sizes given, in turn."""

import torch
import torchvision
from jobs import job, main
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel

torch.backends.cudnn.enabled = False


def train(optimizer, loss_of, batches):
    for batch in batches.split(","):
        optimizer.zero_grad()
        loss_of(int(batch)).backward()
        optimizer.step()
    print(torch.cuda.max_memory_allocated())


@job()
def mlp(batches):
    pairs = ((nn.Linear(2048, 2048, device="cuda"), nn.GELU()) for _ in range(12))
    model = nn.Sequential(*(layer for pair in pairs for layer in pair))

    def loss_of(batch):
        return model(torch.randn(batch, 64, 2048, device="cuda")).square().mean()

    train(torch.optim.Adam(model.parameters()), loss_of, batches)


@job()
def resnet(batches):
    with torch.device("cuda"):
        model = torchvision.models.resnet18()

    def loss_of(batch):
        labels = torch.zeros(batch, dtype=torch.long, device="cuda")
        scores = model(torch.empty(batch, 3, 224, 224, device="cuda"))
        return nn.functional.cross_entropy(scores, labels)

    train(torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), loss_of, batches)


def language_model(batches, dtype):
    sizes = {"n_layer": 6, "n_embd": 512, "n_head": 8, "vocab_size": 8000}
    config = GPT2Config(attn_implementation="eager", bos_token_id=0, eos_token_id=0, **sizes)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(config).train()

    def loss_of(batch):
        tokens = torch.zeros(batch, 128, dtype=torch.long, device="cuda")
        with torch.autocast("cuda", dtype, enabled=dtype is not None):
            return model(tokens, labels=tokens, use_cache=False).loss

    train(torch.optim.AdamW(model.parameters()), loss_of, batches)


@job()
def gpt(batches):
    language_model(batches, None)


@job()
def gpt_autocast(batches):
    language_model(batches, torch.bfloat16)


main()
