"""Settings of experiment trackers."""

from dataclasses import dataclass

from tfrl.config.fields import Section, setting
from tfrl.core.extras import require_extra


@dataclass(frozen=True)
class TrackingSettings(Section):
    title = "Tracking"

    track: str = setting(
        "none", "also send settings, metrics and videos to this tracker", choices=("none", "wandb", "mlflow")
    )

    def require_client(self) -> None:
        if self.track != "none":
            require_extra(self.track, self.track, f"track {self.track}")
