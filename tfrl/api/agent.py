"""The Python API, in the shape of stable-baselines'. It trains with the command line's loop, alone or under mpirun."""

import contextlib
import copy
import dataclasses
import functools
import secrets
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tfrl.api.answering import Answering
from tfrl.api.baselines import Instead, PlayingEnv, as_given, call_with
from tfrl.api.callbacks import Callbacks
from tfrl.config.catalog import SETTINGS, SettingsSource
from tfrl.config.consent import Consent, runs_holding
from tfrl.config.dialects.aliases import policy_settings
from tfrl.config.dialects.literals import as_mapping
from tfrl.config.plugins import is_reference
from tfrl.config.reading.files import read_layers
from tfrl.config.released import saved_layer
from tfrl.config.resolve import merge
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.foreground import scene_of
from tfrl.config.settings.run import RunSettings
from tfrl.core.data import Episode, State
from tfrl.core.errors import InputError
from tfrl.core.randomness import stream
from tfrl.core.spaces import require_same_spaces
from tfrl.envs import make_batch
from tfrl.inference.evaluation import Evaluator
from tfrl.inference.export import export_policy
from tfrl.inference.predictor import Predictor
from tfrl.job.console import describe_job, say
from tfrl.job.donor import read_donor
from tfrl.job.job import Job, env_layers, prepare
from tfrl.job.resuming import Run, open_run
from tfrl.job.signals import STOPPED_BY_SIGNAL, StopRequest
from tfrl.learners.cloning import clone_behaviour
from tfrl.model.loading import load_model
from tfrl.model.model import Model, digest_of
from tfrl.model.transfer import transfer
from tfrl.nets.custom import CustomTorso
from tfrl.policies.actor_critic import ActorCritic
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.rundir.archive import write_archive
from tfrl.rundir.checkpoints import read_agent
from tfrl.rundir.naming import numbered_folder
from tfrl.training.loop import Ending, Trainer
from tfrl.world import connect


class Agent(Answering):
    """What the classes of all algorithms have in common. `Agent(algo=...)` trains any, a plug-in included.

    Args:
        policy: "MlpPolicy", "CnnPolicy", "MultiInputPolicy", or "auto" to go by the observations. "MlpLstmPolicy" and
            its like add an LSTM.
        env: an id, a function that makes an environment, or an instance.
        policy_kwargs: `net_arch`, `activation_fn`, your own Keras `torso`, or any setting of the networks.
        tensorboard_log: a folder in which each `learn` starts a numbered run directory. The setting `logdir` names one
            exactly instead, and resumes it. With neither, nothing is written.
        eval_env: a function or instance for periodic evaluation, if it differs from `env`.
        settings: any setting of the command line, by its own name or stable-baselines'. Also `allow`, the modules or
            files that came with a run and may be imported.
    """

    algo = ""  # this class itself takes any, as a setting
    kinds: ClassVar[dict[str, type["Agent"]]] = {}  # by `algo`
    inherited = ""  # what `init_from` gave a new agent, as one line
    _loaded: tuple[Path, str] | None = None  # its file and its digest, until it has trained
    _learned_scene: list[Any]  # what its foreground was fitted to

    save_replay_buffer = load_replay_buffer = Instead("give a logdir, whose checkpoints hold the replay")
    get_vec_normalize_env = Instead("use the agent alone, which holds its normalisers and takes raw observations")
    logger = set_logger = Instead("give a logdir or tensorboard_log, or read each iteration's metrics in a callback")
    set_random_seed = Instead("give seed to the constructor or to load")
    ep_info_buffer = Instead("read episode_return in a callback, or the logdir's monitor.csv")

    def __init_subclass__(cls) -> None:
        if "algo" in vars(cls):
            cls.kinds.setdefault(cls.algo, cls)

    def __init__(
        self,
        policy: str = "auto",
        env: Any = None,
        *,
        policy_kwargs: Mapping[str, Any] | str | None = None,
        tensorboard_log: str | Path | None = None,
        eval_env: Any = None,
        **settings: Any,
    ) -> None:
        defaults = SettingsSource(
            {"verbose": 0, "algo": self.algo or RunSettings.algo, **policy_settings(policy)}, "preset"
        )
        self._configure([defaults], env, policy_kwargs, tensorboard_log, eval_env, settings)
        self._attach(env, None)
        if "lstm_size" in defaults.values and "lstm_size" not in self.settings:
            self.close()
            raise InputError(f"{type(self).__name__} cannot train a policy with an LSTM; PPO, A2C, A3C and R2D2 can")

    def _configure(
        self,
        base: list[SettingsSource],
        env: Any,
        policy_kwargs: Mapping[str, Any] | str | None,
        tensorboard_log: str | Path | None,
        eval_env: Any,
        keywords: dict[str, Any],
    ) -> None:
        self._world = connect()
        policy_kwargs = as_mapping("policy_kwargs", policy_kwargs)
        is_custom = not isinstance(policy_kwargs.get("torso", ""), str)
        self._torso = CustomTorso(policy_kwargs.pop("torso")) if is_custom else None
        if keywords.get("seed", 0) is None:
            keywords["seed"] = self._world.broadcast(secrets.randbits(31))
        self._consent = Consent.take_from(keywords)
        given = read_layers(keywords | {"policy_kwargs": policy_kwargs}, self._consent, call_with(base, as_given(env)))
        whole_images = [SettingsSource({"encoder": "nature"}, "torso")] if is_custom else []
        self._layers = [*base, *whole_images, *given]
        chosen = merge(self._layers)
        if self.algo and is_reference(chosen["algo"]):
            raise InputError(f"{type(self).__name__} has its own algorithm; use tfrl.Agent for {chosen['algo']}")
        if self.algo and chosen["algo"] != self.algo:
            raise InputError(f"these settings are for {chosen['algo'].upper()}, not {self.algo.upper()}")
        if tensorboard_log is not None and chosen.get("logdir"):
            raise InputError("give logdir or tensorboard_log, not both: a logdir holds TensorBoard's files too")
        self.tensorboard_log, self._eval_env = tensorboard_log, eval_env
        self.logdir = Path(chosen["logdir"]).expanduser() if chosen.get("logdir") else None
        self._job: Job | None = None
        self._env: Any = None
        self._playing_env: PlayingEnv | None = None
        self._steps_asked = 0

    def _attach(self, env: Any, learned: Model | None) -> None:
        """Makes the environments, and a model for them that starts from what has been learned."""
        env = as_given(env)
        layers, source = env_layers(self._layers, env)
        self._consent.check_imports(layers)
        is_recorded = self.logdir is not None or self.tensorboard_log is not None
        job = prepare(layers, self._world, source, self._eval_env, is_recorded)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(job.envs.close)
            if learned:
                require_same_spaces(learned, job.envs)
            envs, torso = job.envs, learned.torso if learned else self._torso
            model = Model(
                job.config, envs.observation_space, envs.action_space, self._world, torso=torso, expert=job.expert
            )
            if learned:
                model.restore(snapshot := learned.snapshot())
                model.load_attributes(snapshot["attributes"])
                is_replaced = source is not None and self._env is not None and env is not self._env
                if model.foreground and (is_replaced or scene_of(job.config.values()) != self._learned_scene):
                    model.foreground.progress.has_started = False  # so that it is fitted and checked on the new task
            else:
                self._take_first_weights(job, model)
            on_failure.pop_all()
        self.close()
        self._job, self._env, self._trainer = job, env, Trainer(job, model)
        self._model, self._predictor, self._learned_scene = model, Predictor(model), scene_of(job.config.values())

    def _take_first_weights(self, job: Job, model: Model) -> None:
        with self._world.guard():
            donor = read_donor(job.config, self._world)
        if donor:
            self.inherited = transfer(donor, model)
            say(job, f"{'weights':<12} {self.inherited}")

    # Training

    def learn(
        self,
        total_timesteps: int | None = None,
        callback: Any = None,
        log_interval: int | None = None,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Trains for `total_timesteps` more steps over all ranks (default: `num_timesteps`), in whole iterations.

        `reset_num_timesteps` restarts the step count, schedules and episodes. With a `logdir` they never restart, so
        a script that is run again skips what it had done. `log_interval` prints every so many iterations.
        """
        steps = None if total_timesteps is None else SETTINGS["num_timesteps"].parse(total_timesteps)
        callbacks = Callbacks(callback, self)
        with self._world.guard():
            if self._job is None:
                self._attach(self._env, self._model)
            assert self._job is not None
            self._plan(
                steps or self._job.config[RunSettings].num_timesteps,
                tb_log_name or (self.algo or self._model.learner_name).upper(),
                reset_num_timesteps,
            )
            if progress_bar and self._world.rank == 0 and not self.settings["verbose"]:  # which has its own
                callbacks.add_progress_bar()
            callbacks.start()
            ending = self._train(callbacks, log_interval)
            self._steps_asked = min(self._steps_asked, self.num_timesteps)  # in case it was stopped early
            callbacks.end()
        if ending.signal_number:
            raise KeyboardInterrupt if ending.signal_number == signal.SIGINT else SystemExit(STOPPED_BY_SIGNAL)
        return self

    def _plan(self, steps: int, name: str, reset: bool) -> None:
        """Sets the step count to reach, and the run directory."""
        model, world = self._model, self._world
        if model.config[RunSettings].logdir:
            self._steps_asked = target = (self._steps_asked or self.num_timesteps) + steps
        else:
            if reset:
                self._trainer.restart()
            if self.tensorboard_log is not None and (reset or self.logdir is None):
                folder = Path(self.tensorboard_log).expanduser()
                self.logdir = world.broadcast(numbered_folder(folder, name) if world.rank == 0 else None)
            target = self.num_timesteps + steps
        model.config = model.config.replace(num_timesteps=target)

    def _train(self, callbacks: Callbacks, log_interval: int | None) -> Ending:
        assert self._job is not None
        job = dataclasses.replace(self._job, config=self._model.config)
        say(job, describe_job(job, self.logdir))
        with contextlib.ExitStack() as stack:
            origin = self._loaded[1] if self._loaded else ""
            opening = open_run(self.logdir, job, may_shorten=True, origin=origin) if self.logdir else None
            run = stack.enter_context(opening) if opening else None
            if run and run.checkpoint and self._loaded:
                self._keep_loaded(run, *self._loaded)
            self._loaded = None
            stop = stack.enter_context(StopRequest(speaks=self._world.rank == 0, saves=run is not None))
            return self._trainer.train(run, stop, callbacks, log_interval)

    def _keep_loaded(self, run: Run, path: Path, digest: str) -> None:
        """A loaded agent may go on in a run of which it is the latest, or in one that began with it."""
        assert run.checkpoint
        if digest == digest_of(run.checkpoint["model"]):
            run.checkpoint["model"] = self._world.broadcast(self._model.state())  # with any changes since
            return
        may_be_origin = "history" not in run.checkpoint and run.path.resolve() not in runs_holding(path)  # format 1
        if digest != run.history.origin and not may_be_origin:
            raise InputError(
                f"{run.path} has trained on to step {run.checkpoint['progress']['timesteps']:,}, and its latest "
                "agent is not the one that was loaded; give this one another logdir"
            )

    def pretrain(
        self, dataset: ExpertDataset | str | Path, n_epochs: int = 10, learning_rate: float = 1e-3, batch_size: int = 64
    ) -> Self:
        """Behaviour cloning: trains the actor to take the expert's actions."""
        epochs, step_size = SETTINGS["nepochs"].parse(n_epochs), SETTINGS["lr"].parse(learning_rate)
        batch_size = SETTINGS["batch_size"].parse(batch_size)
        model, run = self._model, self._model.config[RunSettings]
        dataset = dataset if isinstance(dataset, ExpertDataset) else ExpertDataset(dataset)
        with self._world.guard():
            if type(model.policy) is not ActorCritic:
                raise InputError(
                    "pretrain clones into the policy of an on-policy learner, such as PPO or TRPO, with neither an "
                    "LSTM nor options; init_from can hand its encoder on to any other"
                )
            if "cdb_share" in model.config.tags and not model.progress.iteration:
                raise InputError("with cdb_share the policy sees nothing until it has explored; learn before pretrain")
            expert = read_demonstrations(dataset, self.observation_space, self.action_space)
            model.restore(self._world.broadcast(model.snapshot()))
            expert = dataclasses.replace(expert, observations=model.shown(expert.observations))
            random = stream(run.seed, "cloning")
            losses = clone_behaviour(
                model.policy,
                model.reader,
                expert,
                self._world,
                random,
                epochs=epochs,
                batch_size=batch_size,
                step_size=step_size,
            )
            for epoch, loss in enumerate(losses, 1):
                if run.verbose and self._world.rank == 0:
                    print(f"cloning: epoch {epoch} of {epochs}, negative log likelihood {loss:.4g}", flush=True)
        return self

    def set_env(self, env: Any) -> None:
        """Trains on another environment with the same spaces from now on."""
        self._attach(env, self._model)

    def get_env(self) -> PlayingEnv:
        """The agent's env to play on, as stable-baselines' `VecEnv`. An id or a factory gives one beside training's."""
        if self._playing_env is None:
            layers, source = env_layers(self._layers, self._env)
            self._consent.check_imports(layers)
            settings, seed = self._model.config[EnvSettings], self.settings["seed"]
            make = functools.partial(make_batch, settings, seed=seed, source=source)
            self._playing_env = PlayingEnv(settings.env if source is None else source, make, self)
        return self._playing_env

    env = property(get_env)

    def close(self) -> None:
        """Closes the environments that the agent made. A later `learn` makes them again."""
        if self._playing_env is not None:
            self._playing_env.close()
            self._playing_env = None
        if self._job is not None:
            self._job.envs.close()
            self._job = None

    # Measuring it

    def probe(self, seed: int = 0) -> dict[str, Any]:
        """What `tfrl probe --json` prints of a control-suite agent's bonus and coverage, with NaN for null."""
        from tfrl.inference.probe import probe  # loads MuJoCo, which other agents do not need

        self._consent.check_imports(env_layers(self._layers, self._env)[0])
        return dataclasses.asdict(probe(self._model, self._model.config[EnvSettings], SETTINGS["seed"].parse(seed)))

    def evaluate(
        self, episodes: int = 10, env: Any = None, *, deterministic: bool = True, seed: int | None = None
    ) -> list[Episode]:
        """Plays episodes on this rank, with the held-out backgrounds and by default on the agent's own environment."""
        env = next((each for each in (as_given(env), self._eval_env, self._env) if each is not None), None)
        layers, source = env_layers(self._layers, env)
        self._consent.check_imports(layers)
        seed = self.settings["seed"] if seed is None else seed
        evaluator = Evaluator.from_layers(self._model, layers, seed, source, deterministic)
        return evaluator.evaluate(SETTINGS["eval_episodes"].parse(episodes))

    def get_parameters(self) -> State:
        """A copy of all that is learned, by part: "policy", "reader" with the observations' statistics, and so on."""
        return copy.deepcopy(self._model.state())

    def set_parameters(
        self, load_path_or_dict: State | str | Path, exact_match: bool = True, device: str = "auto"
    ) -> None:
        """Takes what `get_parameters` gave, or a saved agent's. Without `exact_match`, parts may be left out."""
        given, before = load_path_or_dict, self.get_parameters()
        parts = given if isinstance(given, Mapping) else read_agent(Path(given))["model"]
        if parts.keys() - before.keys() or (exact_match and before.keys() - parts.keys()):
            raise InputError(f"this agent's parameters are {', '.join(before)}, not {', '.join(map(str, parts))}")
        try:
            self._model.load_state(before | copy.deepcopy(parts))
        except InputError:
            self._model.load_state(before)
            raise

    # Files

    def save(self, path: str | Path) -> None:
        """Writes networks, optimisers, normalisers and settings to one file. Any ranks may call it."""
        path = Path(path).expanduser()
        write_archive(path.parent / f"{path.name}.npz" if path.is_dir() else path, self._model.snapshot())

    def export(self, path: str | Path, format: str | None = None, form: str | None = None) -> None:
        """Writes the policy to run without tfrl, as "savedmodel", "onnx" or "tflite"; by default as the suffix says.

        The `form` is "robot" for an agent with sensors, and otherwise "observations".
        """
        export_policy(self._model, Path(path).expanduser(), format, form)

    @classmethod
    def load(
        cls,
        path: str | Path,
        env: Any = None,
        *,
        best: bool = False,
        policy_kwargs: Mapping[str, Any] | None = None,
        tensorboard_log: str | Path | None = None,
        eval_env: Any = None,
        **settings: Any,
    ) -> "Agent":
        """Reads a saved agent, a checkpoint, or a run directory's latest or `best`. `settings` replace saved ones."""
        snapshot = read_agent(Path(path), best=best)
        kind = cls.kinds.get(snapshot["settings"]["algo"], cls) if cls is Agent else cls
        agent = kind.__new__(kind)
        agent._configure([saved_layer(snapshot, Path(path))], env, policy_kwargs, tensorboard_log, eval_env, settings)
        agent._model = load_model(snapshot, agent._layers, agent._world, agent._torso)
        agent._predictor, agent._learned_scene = Predictor(agent._model), scene_of(snapshot["settings"])
        agent._loaded = Path(path).expanduser(), digest_of(snapshot["model"])
        if env is not None:
            agent.set_env(env)
        return agent


def evaluate_policy(
    model: Agent,
    env: Any = None,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    callback: None = None,
    reward_threshold: float | None = None,
    return_episode_rewards: bool = False,
    warn: bool = True,
) -> tuple[Any, Any]:
    """The mean and sd of the return, as stable-baselines gives them; or each episode's return and length."""
    if render:
        raise InputError("instead of render, pass an env made with render_mode='human', or use `tfrl evaluate --video`")
    if callback is not None:
        raise InputError("instead of a callback, pass an env with a wrapper that sees each step")
    episodes = model.evaluate(n_eval_episodes, env, deterministic=deterministic)
    returns = [episode.total_reward for episode in episodes]
    if reward_threshold is not None and not np.mean(returns) > reward_threshold:
        raise AssertionError(f"the mean return, {np.mean(returns):.2f}, is not above {reward_threshold:.2f}")
    if return_episode_rewards:
        return returns, [episode.length for episode in episodes]
    return float(np.mean(returns)), float(np.std(returns))
