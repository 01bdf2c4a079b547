import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from agents import Dreamer
from agents.dreamer import memory
from agents.dreamer.agent import DreamerAgent
from agents.dreamer.replay import Replay, columns_for, row_bytes
from agents.dreamer.settings import Settings


def filled(rows_per_env, capacity=1000, batch_size=2):
    """Windows of 4 rows. A row's reward is 100·env + its number."""
    settings = Settings.resolve(
        num_envs=len(rows_per_env), batch_size=batch_size, batch_length=3, replay_capacity=capacity
    )
    replay = Replay(columns_for({"vector": (1,)}, 1, 8), settings, np.random.default_rng(0))
    for env, rows in enumerate(rows_per_env):
        for row in range(rows):
            replay.add(np.array([env]), {"reward": 100 * env + row})
    return replay


def starts(replay, batches):
    windows = np.concatenate([replay.sample()[0]["reward"] for _ in range(batches)], 1)
    assert (np.diff(windows, axis=0) == 1).all()
    return windows[0].astype(int).tolist()


def test_fresh_windows_come_first_and_do_not_overlap():
    assert starts(filled([13, 5]), 2) == [0, 4, 8, 100]


def test_then_every_window_of_every_env_is_equally_likely():
    replay = filled([9, 5, 3])
    values, counts = np.unique(starts(replay, 1000), return_counts=True)
    assert len(replay) == 8
    assert values.tolist() == [0, 1, 2, 3, 4, 5, 100, 101]
    assert counts == pytest.approx(250, abs=50)


def test_the_oldest_rows_make_way_and_memory_stays_within_the_bound():
    replay = filled([47, 12], capacity=20)
    assert set(starts(replay, 200)) == {*range(37, 44), *range(102, 109)}
    assert replay.nbytes == 20 * row_bytes(columns_for({"vector": (1,)}, 1, 8))


def test_training_overwrites_the_states_after_the_context_row():
    replay = filled([4], batch_size=1)
    replay.refresh(replay.sample()[1], h=np.full((3, 1, 8), 0.5), z=np.full((3, 1, 32), 2))
    batch, _ = replay.sample()
    assert batch["h"][:, 0, 0].tolist() == [0, 0.5, 0.5, 0.5]
    assert batch["z"][:, 0, 0].tolist() == [0, 2, 2, 2]


def test_images_are_stored_as_bytes():
    # Pixels, reward, 17 actions, three flags, h in float16, and a byte for each latent.
    assert row_bytes(columns_for({"image": (64, 64, 3)}, 17, 512)) == 12_288 + 4 + 68 + 3 + 1024 + 32


class Counter(gym.Env):
    """Observes 10·episode + step, and pays the same. Episodes last two steps; odd ones end in death."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Box(-2, 4, (1,))

    def __init__(self):
        self.episode, self.actions = 0, []

    def reset(self, *, seed=None, options=None):
        self.episode, self.time = self.episode + 1, 0
        return np.float32([10 * self.episode]), {}

    def step(self, action):
        self.actions.append(action[0])
        self.time += 1
        value, ends, dies = 10 * self.episode + self.time, self.time == 2, self.episode % 2 == 1
        return np.float32([value]), value, ends and dies, ends and not dies, {}


def stored(model):
    rows = model.trainer.replay.state()["data"]
    return {name: column[:, 0].squeeze() for name, column in rows.items()}


def test_rows_at_episode_boundaries(tiny):
    env = Counter()
    rows = stored(Dreamer("MlpPolicy", env, seed=0, **tiny).learn(5))
    assert rows["vector"].tolist() == [10, 11, 12, 20, 21, 22, 30]
    assert rows["reward"].tolist() == [0, 11, 12, 0, 21, 22, 0]
    assert rows["is_first"].tolist() == [1, 0, 0, 1, 0, 0, 1]
    assert rows["is_last"].tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert rows["is_terminal"].tolist() == [0, 0, 1, 0, 0, 0, 0]
    assert not rows["action"][rows["is_last"]].any()
    assert env.actions == pytest.approx(1 + 3 * rows["action"][~rows["is_last"]].clip(-1, 1))
    # The state is forgotten: h depends only on what came before, which is nothing.
    assert (rows["h"][[3, 6]] == rows["h"][0]).all() and (rows["h"][1] != rows["h"][0]).any()


def test_replay_keeps_actions_unclipped(tiny):
    rows = stored(Dreamer("MlpPolicy", Counter(), seed=0, **tiny | {"train_ratio": 0}).learn(50))
    assert abs(rows["action"]).max() > 1


def test_learning_again_cuts_the_episode_under_way_as_a_time_limit(tiny):
    rows = stored(Dreamer("MlpPolicy", Counter(), seed=0, **tiny).learn(1).learn(1))
    assert rows["vector"].tolist() == [10, 11, 20]
    assert rows["is_last"].tolist() == [0, 1, 0]
    assert not rows["is_terminal"].any()


def test_updates_start_at_a_batch_of_windows_and_follow_the_ratio(tiny):
    model = Dreamer("MlpPolicy", "Pendulum-v1", seed=0, **tiny | {"train_ratio": 12})
    assert model.learn(29).trainer.learner.optimiser.updates == 0  # 29 rows hold 23 windows of 7.
    assert model.learn(20, reset_num_timesteps=False).trainer.learner.optimiser.updates == 20 * 12 / 24


def test_a_run_that_would_not_fit_is_refused_with_its_sizes(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 16e9)
    env = gym.make_vec("CartPole-v1", 16, "sync")
    agent = DreamerAgent(
        spaces.Box(0, 255, (64, 64, 3), np.uint8), spaces.Discrete(17), 0, preset="200m", device="cpu"
    )
    sizes = r"16.0 GB is available: 30.2 GB for replay \(1,050,032 steps of 28,779 bytes\), .* networks"
    with pytest.raises(MemoryError, match=sizes):
        agent.train(env, 1_000_000)
    assert agent.trainer.replay.nbytes == 0


def test_the_machines_memory_is_found(tiny):
    with pytest.raises(MemoryError, match="replay_capacity"):
        Dreamer("MlpPolicy", "Pendulum-v1", **tiny, replay_capacity=10**15).learn(10**15)
