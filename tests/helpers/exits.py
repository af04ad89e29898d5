"""Two-process runs must exit cleanly, also on a busy machine: exits.py FOLDER RUNS"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from seqcritic.data.shapes import write_shapes

RECIPE = """
model = { encoder = "built-in", grid = 3, layers = 1, width = 32 }
[[stage]]
objective = "cross-entropy"
max_steps = 2
[[stage]]
objective = "self-critical"
max_steps = 2
"""

folder, runs = Path(sys.argv[1]), int(sys.argv[2])
data = write_shapes(folder / "data", 40)
(folder / "recipe.toml").write_text(RECIPE)
launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
codes = Counter()
for number in range(runs):
    line = ["train", data, "--recipe", folder / "recipe.toml", "--out", folder / f"run-{number}"]
    done = subprocess.run(
        [*launcher, "-m", "seqcritic", *line],
        env=os.environ | {"SEQCRITIC_CACHE": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    codes[done.returncode] += 1
    print(f"Exit statuses: {dict(codes)}", done.stderr if done.returncode else "", flush=True)
sys.exit(set(codes) != {0})
