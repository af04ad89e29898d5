import pytest

import seqcritic
from published import SMALL, rows
from seqcritic.runs.folder import RunFolder
from tables import write


@pytest.fixture(scope="session")
def e2e(tmp_path_factory):
    """Laid out as E2E is, with a run on it."""
    data = tmp_path_factory.mktemp("e2e")
    for name, split in [("trainset", "a"), ("devset", "b"), ("testset_w_refs", "c")]:
        write(data / f"{name}.csv", rows(split))
    write(data / "testset.csv", [{"MR": row["mr"]} for row in rows("c")[:12]])
    run = tmp_path_factory.mktemp("run")
    sets = [*SMALL[:2], "cross-entropy.learning_rate=0.03"]
    seqcritic.train(data, run, source="mr", target="ref", overrides=sets)
    return data, RunFolder(run)
