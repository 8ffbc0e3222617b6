"""Print the JSON schema of results.json."""

import json

from givenz.results import Results

print(json.dumps(Results.model_json_schema(), indent=1))
