"""The effects of media. Each file here defines one as `EFFECT`, and that is all it takes to add one."""

from importlib import import_module
from pkgutil import iter_modules

from mixplan.model.effect import Effect, Parameter

EFFECTS: list[Effect] = sorted(
    (import_module(f"{__name__}.{module.name}").EFFECT for module in iter_modules(__path__)),
    key=lambda effect: effect.stage,
)


def parameters() -> list[Parameter]:
    return [parameter for effect in EFFECTS for parameter in effect.parameters]
