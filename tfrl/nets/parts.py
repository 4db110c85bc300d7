"""What bonuses and auxiliary losses have in common."""

from typing import Any, ClassVar

from tfrl.config.resolve import Config
from tfrl.runtime.backend import keras


class Part:
    """`name` starts its logged columns, and is the class's own in lower case. `settings` are its `Settings`' values."""

    name: ClassVar[str]
    Settings: ClassVar[Any] = None

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    def __init__(self, config: Config) -> None:
        self.settings: Any = config[self.Settings] if self.Settings else None

    def layers(self) -> dict[str, keras.Layer]:
        """The attributes that are layers, or lists or dicts of them. All are saved, and trained unless frozen."""
        found: dict[str, keras.Layer] = {}
        for name, value in vars(self).items():
            if isinstance(value, list | tuple | dict):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                found |= {f"{name} {key}": item for key, item in items if isinstance(item, keras.Layer)}
            elif isinstance(value, keras.Layer):
                found[name] = value
        return found
