"""Measure a uniformly random policy on each task that needs it: `python -m benchmark.report.random_policy`.

Every published score rests on these figures, so tasks that have one keep it.
"""

import json
import statistics

import gymnasium as gym

from benchmark.report.scales import CEILINGS, RANDOM_RETURNS_PATH

EPISODES = 300
SLOW_TASK_EPISODES = {"CarRacing-v3": 10, "Crafter-v1": 100}


def measure(task: str, episodes: int) -> dict[str, float]:
    returns = []
    with gym.make(f"Noisy-{task}", noise_dims=0) as env:
        env.action_space.seed(0)
        for seed in range(episodes):
            env.reset(seed=seed)
            total, ended = 0.0, False
            while not ended:
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                total, ended = total + float(reward), terminated or truncated
            returns.append(total)
    return {
        "mean": round(statistics.fmean(returns), 2),
        "standard_error": round(statistics.stdev(returns) / episodes**0.5, 2),
        "episodes": episodes,
    }


def main() -> None:
    measured = json.loads(RANDOM_RETURNS_PATH.read_bytes())
    for task in CEILINGS:
        if task not in measured:
            measured[task] = measure(task, SLOW_TASK_EPISODES.get(task, EPISODES))
            RANDOM_RETURNS_PATH.write_text(json.dumps(measured, indent=1) + "\n", encoding="utf-8")
            print(task, measured[task], flush=True)


if __name__ == "__main__":
    main()
