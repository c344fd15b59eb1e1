"""Runs its jobs of a map. It takes the input, the store, and the call in which it is killed."""

import os
import signal
import sys

import torch

import quadrat as q


class Model(torch.nn.Conv2d):
    def __init__(self, fatal_call=None):
        torch.manual_seed(0)
        super().__init__(2, 3, 5, padding=2)
        self.calls, self.fatal_call = 0, fatal_call

    def forward(self, images):
        self.calls += 1
        if self.calls == self.fatal_call:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(images)


SETTINGS = {"size": 48, "overlap": 12, "batch_size": 1, "model_name": "conv"}

if __name__ == "__main__":
    source, store, *fatal = sys.argv[1:]
    data = q.Dataset(image=q.Image(source))
    q.torch.predict(Model(*map(int, fatal)), data, store, jobs=True, job_size=64, **SETTINGS)
