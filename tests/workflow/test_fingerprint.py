from pathlib import Path
from unittest import mock

import pandas as pd

from beltguard.core.config_file import load_config
from beltguard.core.dataset import Dataset
from beltguard.workflow import fingerprint
from beltguard.workflow.scoring import Plan


def test_a_file_that_samples_name_counts_by_its_contents_and_is_read_once(config):
    mask = Path("mask.png")
    samples = pd.DataFrame({"key": range(50), "mask": [mask, None] * 25, "recording": Path()})
    plan, names = Plan(Dataset(samples=samples, grouped_by="days"), ""), []
    with mock.patch.object(fingerprint, "content_key", wraps=fingerprint.content_key) as read:
        for content in ("a", "a", "b"):
            mask.write_text(content)
            names.append(fingerprint.fingerprint(load_config(config), plan))
    assert names[0] == names[1] != names[2] and read.call_count == 3
