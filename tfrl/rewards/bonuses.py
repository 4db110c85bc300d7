"""The bonuses by name."""

from tfrl.rewards.bonus import Bonus
from tfrl.rewards.bottleneck import DynamicBottleneck
from tfrl.rewards.cdb.bonus import ControllableBottleneck
from tfrl.rewards.disagreement import Disagreement
from tfrl.rewards.e3b import E3B
from tfrl.rewards.icm import ICM
from tfrl.rewards.re3 import RE3
from tfrl.rewards.rnd import RND
from tfrl.rewards.robust import RobustBottleneck

BONUSES: dict[str, type[Bonus]] = {
    kind.name: kind
    for kind in (RobustBottleneck, DynamicBottleneck, ControllableBottleneck, ICM, RND, Disagreement, E3B, RE3)
}
