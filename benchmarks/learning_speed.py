"""Steps a second of `train`, beside a plain Gymnasium Q-learning loop with the same fixed rates.

python -m benchmarks.learning_speed
"""

import time
from collections.abc import Callable
from functools import partial

import gymnasium
import numpy as np

from seqmine.execution.resources import Resources
from seqmine.learning.api import make_environment
from seqmine.learning.environments.environment import Environment
from seqmine.learning.training.trainer import train
from seqmine.settings import Compute
from seqmine.settings.learning import Training

RATE, DISCOUNT, REPEATS = 0.1, 0.99, 3


def plain_loop(name: str, steps: int = 100_000) -> int:
    gym, random = gymnasium.make(name), np.random.default_rng(0)
    values = np.zeros((gym.observation_space.n, gym.action_space.n))
    state = gym.reset(seed=0)[0]
    for _ in range(steps):
        action = gym.action_space.sample() if random.random() < RATE else int(np.argmax(values[state]))
        next_state, reward, ends, is_cut_off, _ = gym.step(action)
        target = reward + (0 if ends else DISCOUNT * np.max(values[next_state]))
        values[state, action] += RATE * (target - values[state, action])
        state = gym.reset()[0] if ends or is_cut_off else next_state
    return steps


def compiled_loop(environment: Environment, resources: Resources, steps: int = 30_000_000) -> int:
    settings = Training(
        learning_rate=RATE, epsilon=RATE, discount=DISCOUNT, steps=steps, seeds=resources.threads
    )
    return sum(policy.steps for policy in train(environment, settings, resources).policies)


def steps_a_second(loop: Callable[[], int]) -> float:
    speeds = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        speeds.append(loop() / (time.perf_counter() - began))
    return float(np.median(speeds))


def main() -> None:
    for name in ("Taxi-v4", "FrozenLake8x8-v1"):
        environment, plain = make_environment(name), steps_a_second(partial(plain_loop, name))
        print(f"{name}: plain loop {plain:,.0f} steps a second")
        for resources in (Resources.of(Compute(threads=1)), Resources.of(Compute())):
            compiled_loop(environment, resources, steps=1)
            speed = steps_a_second(partial(compiled_loop, environment, resources))
            print(f"  {resources.threads} threads, a seed each: {speed:,.0f}, {speed / plain:,.0f} times")


if __name__ == "__main__":
    main()
