"""Prints requests made from an OpenAPI document, fitting and not, one a line. It sends none.

Schemathesis needs an older jsonschema-rs than the server, so this runs in `.venv-schemathesis`.
The arguments: the document, how many of each kind for an operation, and a seed.
"""

import gc
import json
import sys
from pathlib import Path

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest


def with_typed_patches(document):
    """A patch is declared as any object. Those that get furthest have the resource's fields."""
    for path, methods in document["paths"].items():
        creating = document["paths"].get(path.removesuffix("/{id}"), {}).get("post")
        if "patch" in methods and creating:
            methods["patch"]["requestBody"] = creating["requestBody"]
    return document


def print_cases(operation, mode, count, seeded_with):
    @seed(f"{seeded_with} {operation.label}")
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def show(case):
        request = {
            "method": operation.method.upper(),
            "path": operation.path,
            "names": dict(case.path_parameters or {}),
            "query": dict(case.query or {}),
            "headers": dict(case.headers or {}),
            "body": case.body if case.media_type else None,
        }
        print(json.dumps(request, default=str), flush=True)

    try:
        show()
    except (Unsatisfiable, SkipTest):
        assert mode is GenerationMode.NEGATIVE, operation.label  # nothing about it can be wrong


if __name__ == "__main__":
    gc.set_threshold(100_000)  # strategies are many small objects that live on
    file, count, seeded_with = sys.argv[1:]
    schema = schemathesis.openapi.from_dict(with_typed_patches(json.loads(Path(file).read_text())))
    operations = [found.ok() for found in schema.get_all_operations()]
    # What is deleted or ended is of no use to the requests after it.
    operations.sort(key=lambda each: (each.method == "delete", each.path.endswith("/cancel")))
    for operation in operations:
        print_cases(operation, GenerationMode.POSITIVE, int(count), seeded_with)
        if len(operation.body) or len(operation.query):  # any text fits a path
            print_cases(operation, GenerationMode.NEGATIVE, int(count), seeded_with)
