"""Start-up, feature extraction, and the commands around a run."""

import os
import tempfile
from pathlib import Path

import torch
import transformers
from PIL import Image

import seqcritic
from benchmarks.timing import command, compare, row
from seqcritic.data.features import FeatureCache
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.models.image_encoders import open_encoder

LOAD_ENCODER = """
import atexit, gc
gc.set_threshold(500_000)  # As our command does.
atexit.register(gc.freeze)
import sys, torch, transformers as T
config = T.AutoConfig.from_pretrained(sys.argv[1])
T.AutoImageProcessor.from_pretrained(sys.argv[1], backend="pil")
config = getattr(config, "vision_config", config)
T.AutoModel.from_pretrained(sys.argv[1], config=config, dtype=sys.argv[2])
"""


def measure(options):
    run, model = options.runs[0], seqcritic.load(options.runs[0])
    examples, hub = model.dataset().splits["test"], HubModel(model.recipe.model.encoder)
    dtype = str(model.hardware.dtype).removeprefix("torch.")
    python = {"floor: Python": lambda _: command(["pass"], program=["-c"])}
    compare("seqcritic --help", "", {"ours": lambda _: command(["--help"]), **python}, 5)
    with tempfile.TemporaryDirectory() as scratch:

        def cold(number):
            empty = os.environ | {"SEQCRITIC_CACHE": f"{scratch}/{number}"}
            return command(["generate", run, examples[0].source], env=empty)

        floor = "floor: import torch and load the encoder"
        sides = {
            "ours": cold,
            floor: lambda _: command([hub.folder, dtype], program=["-c", LOAD_ENCODER]),
        }
        compare("seqcritic generate, cold", "1 photo", sides, 3)
        (listed := Path(scratch, "photos.txt")).write_text(
            "\n".join(str(e.source.resolve()) for e in examples)
        )
        report, many = f"{scratch}/report.html", f"{len(examples):,} photos, cached"
        for name, size, line, call in [
            ("generate", many, [listed], lambda _: seqcritic.generate(run, listed)),
            ("evaluate", many, [], lambda _: seqcritic.evaluate(run)),
            ("report", "1 run", ["--out", report], lambda _: seqcritic.report(run, out=report)),
        ]:
            sides = {
                "ours": lambda _, n=name, a=line: command([n, run, *a]),
                "the same in Python": call,
            }
            compare(f"seqcritic {name}", size, sides)
        features(hub, model.recipe.model.grid, examples, Path(scratch))


def features(hub, grid, examples, scratch):
    """Ours checks, encodes and stores. The plain loop only encodes, 16 photos at a time."""
    processor = transformers.AutoImageProcessor.from_pretrained(hub.folder, backend="pil")
    config, found = getattr(hub.config, "vision_config", hub.config), {}
    cache = os.environ.get("SEQCRITIC_CACHE", "")

    def ours(precision, own):
        encoder = open_encoder(hub.name, grid, Hardware.choose("cpu", precision))
        encoder([Image.new("RGB", (9, 9))] * 8)

        def side(_):
            os.environ["SEQCRITIC_CACHE"] = tempfile.mkdtemp(dir=scratch)
            filled = FeatureCache(encoder)
            filled.check(own)
            filled.fill()
            found[precision] = torch.from_numpy(filled[own]).float()

        return side

    def plain(dtype, own):
        model = transformers.AutoModel.from_pretrained(hub.folder, config=config, dtype=dtype)

        @torch.no_grad()
        def side(_, own=own):
            for start in range(0, len(own), 16):
                photos = [Image.open(e.source).convert("RGB") for e in own[start : start + 16]]
                model(processor(images=photos, return_tensors="pt")["pixel_values"].to(dtype))

        side(0, own[:4])
        return side

    for own in (examples[:8], examples[:48]):
        sides = {"ours": ours("auto", own), "a plain loop, fp32": plain(torch.float32, own)}
        sides["a plain loop, at our precision"] = plain(Hardware.choose("cpu").dtype, own)
        compare("feature extraction", f"{len(own)} photos", sides)
    sides = {"ours": ours("fp32", own), "a plain loop, fp32": plain(torch.float32, own)}
    compare("feature extraction, fp32", f"{len(own)} photos", sides)
    os.environ["SEQCRITIC_CACHE"] = cache
    cosine = torch.cosine_similarity(*found.values(), dim=2).mean()
    row("mean cosine of its features and those in fp32", f"{len(own)} photos", f"{cosine:.4f}")
