"""The paper's recipe as a plain torch loop: ResNet50 at 224 px, Adam, batches of 32, float32.

It prints the chips that it trains on in a second, timed on a few steps with the chips in memory.
"""

import time

import timm
import torch

BATCH, EPOCHS = 32, 30


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    steps = 100 if device == "cuda" else 3
    network = timm.create_model("resnet50", num_classes=2).to(device)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    chips, labels = torch.randn(BATCH, 3, 224, 224), torch.arange(BATCH) % 2
    for step in range(steps + 1):
        if step == 1:
            started = time.perf_counter()
        loss = torch.nn.functional.cross_entropy(network(chips.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    print(steps * BATCH / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
