"""Reading the YAML config file. `python -m givenz.pipeline.config_file` prints its JSON schema."""

import json
from pathlib import Path
from typing import Any

import yaml

from givenz.analysis.config import build_config_schema
from givenz.errors import InputError

BACKSLASH_ADVICE = (
    "In double quotes, a backslash starts an escape. Write a Windows path in single quotes, or"
    " with forward slashes."
)
SPACE_ADVICE = "Replace the tabs or no-break spaces on or above that line by plain spaces."
QUOTE_ADVICE = "Text that starts with * or holds any of : , [ ] { } # needs quotes."


class _Loader(yaml.SafeLoader):
    """Keeps every scalar as text: to plain YAML, a column named no, 010 or 1e3 is not a name."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Check the keys as written, before merge keys add theirs."""
        node, keys = super().compose_mapping_node(anchor), []
        for key, value in node.value:
            if key.value in keys:
                problem = f"the key {key.value!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.append(key.value)
            if not isinstance(value, yaml.ScalarNode):
                continue
            if not value.value or (value.value in ("null", "~") and not value.style):
                value.tag = "tag:yaml.org,2002:null"
            if (
                key.value in ("path", "reports")
                and value.style == '"'
                and not value.value.isprintable()
            ):
                problem = f"the path holds an escaped character, in {value.value!r}"
                raise yaml.MarkedYAMLError("double-quoted", None, problem, value.start_mark)
        return node


def read_settings(path: Path) -> dict[str, Any]:
    """Return the file's content, with every scalar as text."""
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `givenz init DIR` writes a config.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_escape = "double-quoted" in (error.context or "") and "escape" in (error.problem or "")
        advice = BACKSLASH_ADVICE if is_escape else QUOTE_ADVICE
        if (mark := error.problem_mark) and _has_other_space(mark):
            advice = SPACE_ADVICE
        raise InputError(f"{path.name}{line}: {error.problem}. {advice}") from None
    except yaml.YAMLError:
        raise InputError(f"{path.name}: this is not YAML text in UTF-8.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path.name}: expected a YAML file with the keys `tables` and `tests`.")
    return settings


def _has_other_space(mark: yaml.Mark) -> bool:
    """A no-break space after a key is noticed only at the next line's colon."""
    lines = str(mark.buffer).splitlines()[max(mark.line - 1, 0) : mark.line + 1]
    return any(space in line for line in lines for space in "\t\xa0")


if __name__ == "__main__":
    print(json.dumps(build_config_schema(), indent=1))
