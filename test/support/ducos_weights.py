"""A file in the format of DuCos's authors, with the made-up weights of the conformance vectors."""

import json
import zlib
from collections import Counter

import numpy as np
import torch


def write_authors_checkpoint(shared, path):
    state = {}
    for name, tensor in json.loads((shared / "ducos" / "tensors.json").read_text()).items():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(tensor["shape"])
        state[f"module.{name}"] = torch.from_numpy((tensor["mean"] + tensor["std"] * noise).astype(np.float32))
    scheduler = {"milestones": Counter([40, 80, 120]), "gamma": 0.5}
    saved = {"epoch": 7, "best_rmse": np.float64(3.7), "optimizer": {}, "scheduler": scheduler, "state_dict": state}
    torch.save(saved, path)
    return path
