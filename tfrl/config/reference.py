"""The manual's page of every setting: python -m tfrl.config.reference > docs/settings-reference.md"""

from tfrl.config.catalog import SECTIONS, SPELLINGS
from tfrl.config.fields import Setting
from tfrl.config.flags import describe_default, titled_settings

_INTRODUCTION = """# Every setting

`python -m tfrl.config.reference` writes this page from the code. [Settings](settings.md) says how to give them.

*Applies to* names the kinds of run that read a setting; a space means "and". A default is followed by the kinds that
have another, of which the first that fits counts. A kind is an algorithm, a bonus, a value of `exploration`, or:

| Kind | A run that has |
|---|---|
| `dmc`, `atari`, `gym` | an environment from the control suite, from Atari, or any other |
| `default_env`, `custom`, `instance` | no `env` named; one passed from Python; one passed as an object |
| `pixels`, `state` | that `obs` |
| `images`, `goals`, `continuous` | convolutions; observations with goals; Box actions |
| `rollout`, `policy_gradient` | an on-policy learner |
| `natural`, `bootstrapped`, `monte_carlo` | TRPO or ACKTR; returns that use a critic; whole episodes |
| `gaussian`, `gsde`, `recurrent` | plain Gaussian actions; `use_sde`; an LSTM |
| `curious`, `sketches` | a bonus; `cdb_share` |
| `off_policy`, `replay` | an off-policy learner; one other than `async_q` |
| `q`, `control` | Q-learning of any kind; DDPG or SAC |
| `asynchronous`, `actors` | A3C, `async_q`, Ape-X or R2D2; the last two |
| `priorities`, `her` | `prioritized`; `her` |
"""


def reference_page() -> str:
    parts = [_INTRODUCTION]
    for title, settings in titled_settings(SECTIONS).items():
        rows = "".join(f"| {' | '.join(_cells(declared))} |\n" for declared in settings)
        parts.append(f"## {title}\n\n| Setting | Meaning | Default | Applies to |\n|---|---|---|---|\n{rows}")
    return "\n".join(parts)


def _cells(declared: Setting) -> list[str]:
    choices = f": {', '.join(f'`{choice}`' for choice in declared.choices)}" if declared.choices else ""
    condition = declared.only or "|".join(each.only for each in SECTIONS if declared.name in each.declared())
    meaning = declared.help.replace("|", "\\|").replace("<", "\\<") + choices
    name = SPELLINGS.get(declared.name, declared.name)
    return [f"`{name}`", meaning, describe_default(declared)[1:-1], condition.replace("|", " or ") or "all"]


if __name__ == "__main__":
    print(reference_page(), end="")
