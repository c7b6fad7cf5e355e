"""Runs a recipe's `export(path, args)` inside its own environment, with the manifest's patches applied in memory."""

import faulthandler
import importlib.machinery
import importlib.util
import json
import linecache
import os
import sys
from types import CodeType
from typing import Any, Dict, List, NoReturn, Optional, Set

Patch = Dict[str, str]


def fail(message: str) -> NoReturn:
    """Ends the process, since libraries swallow exceptions raised during an optional import."""
    print("error: " + message, file=sys.stderr, flush=True)
    os._exit(1)


class PatchingLoader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, patches: List[Patch], applied: Set[str]) -> None:
        super().__init__(name, path)
        self.patches, self.applied = patches, applied

    def get_code(self, fullname: str) -> CodeType:
        """Neither reads nor writes cached bytecode, which unpatched variants share."""
        source = importlib.util.decode_source(self.get_data(self.path))
        for patch in self.patches:
            count = source.count(patch["old"]) if patch["old"] else 0
            if count != 1:
                fail(
                    "the patch of {} does not apply: {!r} occurs {} times in {}, and must occur exactly once; "
                    "correct the patch or the pins".format(fullname, patch["old"], count, self.path)
                )
            source = source.replace(patch["old"], patch["new"])
        # torch.jit.script compiles from inspect.getsource, which reads this cache.
        linecache.cache[self.path] = (len(source), None, source.splitlines(True), self.path)
        code = compile(source, self.path, "exec", dont_inherit=True)
        self.applied.add(fullname)
        return code


class PatchingFinder:
    def __init__(self, patches: List[Patch]) -> None:
        self.patches = patches
        self.applied: Set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[importlib.machinery.ModuleSpec]:
        patches = [patch for patch in self.patches if patch["module"] == name]
        spec = importlib.machinery.PathFinder.find_spec(name, path) if patches else None
        if spec is None:
            return None
        if not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            fail("the patch of {} does not apply: the module has no Python source".format(name))
        spec.loader = PatchingLoader(name, spec.loader.path, patches, self.applied)
        return spec


def load_recipe(path: str) -> Any:
    loader = importlib.machinery.SourceFileLoader("recipe", path)
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("recipe", loader))
    module.__file__ = path
    sys.modules["recipe"] = module
    loader.exec_module(module)
    return module


def main() -> None:
    faulthandler.enable()
    with open(sys.argv.pop()) as file:
        request = json.load(file)
    finder = PatchingFinder(request["patches"])
    sys.meta_path.insert(0, finder)
    recipe = load_recipe(request["script"])
    if not callable(getattr(recipe, "export", None)):
        fail("the script must define `export(path, args)`")
    recipe.export(request["path"], request["args"])
    for name in sorted({patch["module"] for patch in request["patches"]} - finder.applied):
        fail("the patch of {} was never applied: the recipe did not import that module; check its name".format(name))


if __name__ == "__main__":
    main()
