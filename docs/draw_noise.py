"""Draws images/noise.png: `python docs/draw_noise.py`."""

from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

STEPS = 100
CONDITIONS = {
    "gaussian": {},
    "uniform": {"noise_kind": "uniform"},
    "drift": {"noise_kind": "drift"},
    "action trigger": {"noise_trigger": "action"},
    "region trigger": {"noise_trigger": "region"},
    "mixed": {"noise_mix": True},
}


def pendulum(options: dict) -> np.ndarray:
    env = gym.make("distractor_envs:Noisy-Pendulum-v1", **options)
    env.reset(seed=1)
    torques = 1.5 * np.sin(np.arange(STEPS, dtype=np.float32) / 7)
    return np.array([env.step(torque[None])[0] for torque in torques]).T


def main() -> None:
    names = list(CONDITIONS)
    layout = [[*names[:3], "static"], [*names[3:], "static"]]
    figure, axes = plt.subplot_mosaic(layout, figsize=(11, 3.6), layout="constrained")
    for name, options in CONDITIONS.items():
        axes[name].imshow(
            pendulum(options), cmap="RdBu", vmin=-3, vmax=3, aspect="auto", interpolation="none"
        )
        axes[name].set(title=name, xlabel="step" if name in names[3:] else "", yticks=[])
        if name != "mixed":
            axes[name].axhline(2.5, color="black", linewidth=1)
            axes[name].set_yticks([1, 5], ["task", "noise"])
    frame, _ = gym.make("distractor_envs:Noisy-Crafter-v1", noise_dims=0, noise_pixels=16).reset(seed=0)
    axes["static"].imshow(frame, interpolation="none")
    axes["static"].set(title="noise_pixels=16 on Crafter", xticks=[], yticks=[])
    figure.savefig(Path(__file__).with_name("images") / "noise.png", dpi=100)


if __name__ == "__main__":
    main()
