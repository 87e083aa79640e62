"""`dataclass`, without its cost at import.

The standard decorator compiles up to six methods for each class, which for all of k8slint takes
longer than checking a chart. This one makes real dataclasses that share those methods, and
compiles `__init__` when a class is first used. Type checkers see the standard one.
"""

import dataclasses
from collections.abc import Callable
from functools import total_ordering
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property", "dataclass"]


def _dataclass(
    *, frozen: bool = False, eq: bool = True, order: bool = False, slots: bool = False
) -> Callable[[Any], Any]:
    def decorate(cls: Any) -> Any:
        # Without a docstring, the standard decorator would work out a signature for one.
        cls.__doc__ = cls.__doc__ or cls.__name__
        cls = dataclasses.dataclass(init=False, repr=False, eq=False, slots=slots)(cls)
        cls.__dataclass_params__.frozen = frozen
        cls.__repr__ = _repr

        def first_init(self: Any, *arguments: Any, **keywords: Any) -> None:
            cls.__init__ = _init_of(cls, frozen, slots)
            cls.__init__(self, *arguments, **keywords)

        cls.__init__ = first_init
        if frozen:
            cls.__setattr__ = cls.__delattr__ = _refuse
            cls.__reduce__ = _reduce
        if eq:
            values = attrgetter(*cls.__dataclass_fields__)
            cls.__eq__ = lambda a, b: (
                values(a) == values(b) if type(a) is type(b) else NotImplemented
            )
            cls.__hash__ = (lambda self: hash(values(self))) if frozen else None
        if order:
            cls.__lt__ = lambda a, b: values(a) < values(b)
            total_ordering(cls)
        return cls

    return decorate


def _init_of(cls: Any, frozen: bool, slots: bool) -> Any:
    scope: dict[str, Any] = {"MISSING": dataclasses.MISSING}
    parameters, body = [], []
    for field in dataclasses.fields(cls):
        name = value = field.name
        scope[f"_default_{name}"], scope[f"_make_{name}"] = field.default, field.default_factory
        if has_factory := field.default_factory is not dataclasses.MISSING:
            value = f"_make_{name}() if {name} is MISSING else {name}"
        is_optional = has_factory or field.default is not dataclasses.MISSING
        parameters.append(f"{name}=_default_{name}" if is_optional else name)
        if frozen and slots:
            scope[f"_set_{name}"] = getattr(cls, name).__set__
            body.append(f"_set_{name}(self, {value})")
        else:
            body.append(
                f"self.__dict__['{name}'] = {value}" if frozen else f"self.{name} = {value}"
            )
    exec(f"def __init__(self, {', '.join(parameters)}): {'; '.join(body)}", scope)
    scope["__init__"].__qualname__ = f"{cls.__name__}.__init__"
    return scope["__init__"]


def _repr(self: Any) -> str:
    fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__dataclass_fields__)
    return f"{type(self).__name__}({fields})"


def _reduce(self: Any) -> tuple[Any, ...]:
    return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


def _refuse(self: Any, name: str, *_: Any) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")


class _CachedProperty:
    """The standard one takes a lock before Python 3.12, and one lock serves all instances."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, _: Any = None) -> Any:
        if instance is None:
            return self
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


if TYPE_CHECKING:
    from dataclasses import dataclass
    from functools import cached_property
else:
    dataclass, cached_property = _dataclass, _CachedProperty
