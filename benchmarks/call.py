"""`python -m benchmarks.call MODULE FUNCTION JSON` calls a function in a process of its own."""

import json
import sys
from importlib import import_module

if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    result = getattr(import_module(module), function)(**json.loads(arguments))
    if isinstance(result, float):
        print(result)
