"""The one result model: what `describe` and `analyze` return, and what results.json stores.

`python -m givenz.results` prints the JSON schema.
"""

lazy from givenz.results.hypotheses import Verdict
lazy from givenz.results.model import Results

__all__ = ["Results", "Verdict"]
