"""From a saved agent back to a model."""

from collections.abc import Sequence

from tfrl.config.catalog import SettingsSource
from tfrl.config.plugins import is_reference
from tfrl.config.resolve import merge, resolve
from tfrl.core.data import State
from tfrl.core.spaces import space_from_state
from tfrl.model.model import Model
from tfrl.nets.custom import CustomTorso
from tfrl.world import World


def load_model(
    snapshot: State, layers: Sequence[SettingsSource], world: World, torso: CustomTorso | None = None
) -> Model:
    """`layers` are the saved settings and any changes to them. `torso` replaces a saved custom one."""
    if torso is None and snapshot["torso"] is not None and not is_reference(merge(layers).get("torso")):
        torso = CustomTorso.from_state(snapshot["torso"])
    model = Model(
        resolve(layers, set(snapshot["env_traits"])),
        space_from_state(snapshot["observation_space"]),
        space_from_state(snapshot["action_space"]),
        world,
        torso=torso,
    )
    model.restore(snapshot)
    model.load_attributes(snapshot.get("attributes", {}))
    return model
