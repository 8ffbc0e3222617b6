"""Write a feature's table and config: python -m benchmarks.project NAME SIZE DIRECTORY."""

import sys
from pathlib import Path

import yaml

from benchmarks.comparisons import ALL_FEATURES
from benchmarks.features import RESAMPLES

if __name__ == "__main__":
    name, size, directory = sys.argv[1:]
    feature = ALL_FEATURES[name]
    feature.table(int(size)).to_csv(Path(directory, "data.csv"), index=False, float_format="%.9g")
    config = {"resamples": RESAMPLES, "tables": {"data": {"path": "data.csv"}}}
    config |= feature.settings | {"tests": {name: feature.test}}
    Path(directory, "config.yaml").write_text(yaml.safe_dump(config))
