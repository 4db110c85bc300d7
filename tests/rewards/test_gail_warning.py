import numpy as np
import pytest

from tests.parts import next_segment, small
from tests.toys import Counting


@pytest.mark.parametrize(
    ("terminates", "reward", "count"), [(True, "positive", 1), (True, "logit", 0), (False, "positive", 0)]
)
def test_a_reward_that_favours_long_episodes_is_named_once_where_they_can_end(
    terminates, reward, count, tmp_path, caplog
):
    np.savez(tmp_path / "expert.npz", obs=np.zeros(4), actions=np.zeros(4), episode_starts=[1, 0, 0, 1])
    settings = {"expert_dataset": str(tmp_path / "expert.npz"), "gail_reward": reward}
    agent = small("GAIL", lambda: Counting(terminates=terminates), **settings)
    agent._trainer._round.start()
    for _ in range(2):
        agent._model.reward_models["gail"].update(next_segment(agent))
    assert sum("gail_reward" in message for message in caplog.messages) == count
