"""Real text and embeddings: Debian's package descriptions, through all-MiniLM-L6-v2.

It needs `apt-cache` and, once, a download of the model's ONNX export from Hugging Face.
"""

import subprocess
from email.parser import Parser
from itertools import zip_longest

import numpy as np
import pyarrow as pa

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 128
PADDING = 0


def packages():
    """Each package's name, section and one-line description."""
    listing = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    entries = (Parser().parsestr(entry, headersonly=True) for entry in listing.split("\n\n"))
    return pa.Table.from_pylist(
        [
            {
                "package": entry["Package"],
                "section": entry["Section"],
                "description": str(entry["Description"]).splitlines()[0],
            }
            for entry in entries
            if entry["Description"]
        ]
    )


def embed(texts):
    """The mean of the tokens' vectors, scaled to length 1, as sentence-transformers gives it."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = np.empty((len(texts), 384), np.float32)
    # Texts of like length need little padding.
    order = np.argsort([len(text) for text in texts], kind="stable")
    for rows in np.array_split(order, len(texts) // BATCH + 1):
        tokens = [tokenizer.encode(texts[row]).ids for row in rows]
        ids = np.array(list(zip_longest(*tokens, fillvalue=PADDING))).T
        mask = (ids != PADDING).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[rows] = (model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
