"""Print an answer for a program."""

from __future__ import annotations

import json
import math
from typing import Any


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(_finite(answer), allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
