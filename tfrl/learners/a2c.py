"""Synchronous advantage actor-critic (Mnih et al. 2016), and on whole episodes REINFORCE (Williams 1992)."""

from tfrl.config.settings.algorithms import A2CSettings
from tfrl.core.data import Batch, Metrics, State
from tfrl.learners.advantage_loss import AdvantageLoss
from tfrl.ops.schedules import scheduled
from tfrl.optim.objective import Objective
from tfrl.optim.rmsprop import RMSprop
from tfrl.policies.actor_critic import ActorCritic
from tfrl.world import World


class A2C:
    def __init__(self, policy: ActorCritic, settings: A2CSettings, world: World) -> None:
        self._settings = settings
        self.loss = AdvantageLoss(policy, settings.vf_coeff if settings.baseline == "learned" else 0.0)
        varies = settings.returns == "monte_carlo"  # in size, and XLA would compile each size anew
        terms, xla = policy.per_sample(self.loss.terms), policy.prefers_xla and not varies
        self._rmsprop = RMSprop(
            Objective("A2C", terms, policy.variables, world, xla=xla, any_batch=varies),
            square_decay=settings.rms_decay,
            epsilon=settings.rms_epsilon,
            max_norm=settings.max_grad_norm,
        )

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings = self._settings
        step_size = scheduled(settings.lr, settings.lr_schedule, fraction_done)
        return self._rmsprop.step(*self.loss.inputs(batch, settings.ent_coeff), step_size=step_size) | {"lr": step_size}

    def state(self) -> State:
        return {"rmsprop": self._rmsprop.state()}

    def load_state(self, state: State) -> None:
        self._rmsprop.load_state(state["rmsprop"])
