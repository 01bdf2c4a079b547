import numpy as np
import pytest
import torch
from gymnasium import spaces

from agents.dreamer.learner import Learner
from agents.dreamer.replay import columns_for
from agents.dreamer.settings import GatedSettings, Settings


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def tiny():
    """Settings under which an update takes milliseconds."""
    sizes = {
        "h_size": 32,
        "units": 16,
        "depth": 2,
        "batch_size": 4,
        "batch_length": 6,
        "imagination_steps": 3,
    }
    return {"preset": "cpu", "device": "cpu", "warmup_updates": 0, "train_ratio": 4, **sizes}


@pytest.fixture
def make_learner(tiny):
    """A learner for mixed observations. Its weights are jittered, so that no gradient is zero by symmetry."""

    def make(gated=False, discrete=False, **settings):
        observations = spaces.Dict(
            state=spaces.Box(-1, 1, (5,)), image=spaces.Box(0, 255, (16, 32, 3), np.uint8)
        )
        actions = spaces.Discrete(3) if discrete else spaces.Box(-1, 1, (2,))
        kind = GatedSettings if gated else Settings
        learner = Learner(
            observations, actions, 0, kind.resolve(**{**tiny, "precision": "float32", **settings})
        )
        generator, model = torch.Generator().manual_seed(1), learner.model
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
            for head in (model.critic, model.slow_critic, model.world.reward):
                head.output.bias -= (torch.arange(255) - 130).abs()
        return learner

    return make


@pytest.fixture
def make_batch():
    """Random rows, with a time limit in the first sequence and a death in the second."""

    def make(learner):
        settings, generator = learner.settings, np.random.default_rng(0)
        scales = {"image": 256, "z": settings.classes, "is_first": 0, "is_last": 0, "is_terminal": 0}
        columns = columns_for(learner.observations.shapes, learner.actions.size, settings.h_size)
        rows = (settings.batch_length + 1, settings.batch_size)
        batch = {
            name: (scales.get(name, 1) * generator.random((*rows, *shape))).astype(dtype)
            for name, (shape, dtype) in columns.items()
        }
        batch["is_last"][2, 0] = batch["is_first"][3, 0] = True
        batch["is_last"][4, 1] = batch["is_terminal"][4, 1] = batch["is_first"][5, 1] = True
        return {name: torch.from_numpy(column) for name, column in batch.items()}

    return make
