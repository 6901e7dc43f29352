"""Describes everything that a program or a script may rely on, one fact a line.

It is run as a script on a release, and imported for today's code.
"""

import dataclasses
import inspect
from importlib import import_module
from importlib.util import find_spec
from typing import get_args

import crawler

# isort: off
if __name__ == "__main__":  # Where both releases keep them.
    from crawler.cli.arguments import command
    from crawler.settings.names import KEYS
else:
    from crawler.cli.arguments import command
    from crawler.settings.entries import KEYS

MODULES = ["crawler", "crawler.errors", "crawler.events", "crawler.result", "crawler.items"]


def facts():
    for module in map(import_module, filter(find_spec, MODULES)):
        for name in _public_names(module):
            yield from _of_value(f"{module.__name__}.{name}", getattr(module, name))
    yield from _of_signature("crawler.Settings.load", crawler.Settings.load)
    for key in KEYS:
        field = crawler.Settings.model_fields[key.section].annotation.model_fields[key.name]
        yield f"{key.variable} sets {key}, by default {field.default}"
        yield from (
            f"{key} takes {choice}" for choice in get_args(field.annotation) if isinstance(choice, str)
        )
    for option in command.params:
        for flag in (flag for flag in option.opts if flag.startswith("-")):
            alone = option.is_flag or option.count
            yield f"{flag} {'stands alone' if alone else 'takes a value'}"
            yield from (f"{flag} takes {choice}" for choice in getattr(option.type, "choices", ()))


def _public_names(module):
    def is_ours(value):
        members = get_args(value) or [value]
        return any(getattr(each, "__module__", module.__name__) == module.__name__ for each in members)

    names = (name for name, value in vars(module).items() if name[0] != "_" and is_ours(value))
    return getattr(module, "__all__", None) or [*names]


def _of_value(name, value):
    yield f"{name} exists"
    if getattr(value, "__module__", None) in ("crawler.errors", "crawler.result") and name.count(".") == 1:
        return  # described with its own module
    if inspect.isfunction(value):
        yield from _of_signature(name, value)
    elif inspect.isclass(value):
        bases = [base for base in value.__mro__ if base.__module__.startswith("crawler")]
        yield from (f"{name} is a {base.__name__}" for base in bases[1:])
        if dataclasses.is_dataclass(value):
            yield from _of_signature(name, value)
        else:
            yield from _of_signature(name, value.__init__)
        if issubclass(value, Exception):
            yield f"{name} exits with {value.exit_code}"
        for base in bases:
            members = (key for key in vars(base) if key[0] != "_" and not key.startswith("model_"))
            yield from (f"{name} has {key}" for key in members if key not in getattr(base, "__slots__", ()))


def _of_signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = ", ".join(each.name for each in named if each.default is each.empty)
    yield f"{name}{' is awaited and' * inspect.iscoroutinefunction(function)} needs ({required})"
    for position, each in enumerate(named):
        yield f"{name} takes {each.name}" + ("" if each.kind is each.KEYWORD_ONLY else f" at {position}")


if __name__ == "__main__":
    print(*dict.fromkeys(facts()), sep="\n")
