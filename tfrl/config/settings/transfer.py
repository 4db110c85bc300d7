"""Settings of a run that starts from another's weights."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.errors import InputError


@dataclass(frozen=True)
class TransferSettings(Section):
    title = "Starting from another run"

    init_from: str = setting("", "a run, checkpoint or saved agent, whose weights start this run where they fit")
    freeze_encoder: bool = setting(False, "keep init_from's encoder and its observations' statistics as they are")

    def __post_init__(self) -> None:
        if self.freeze_encoder and not self.init_from:
            raise InputError("freeze_encoder needs init_from, or the encoder would stay random")
