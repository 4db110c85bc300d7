"""A tiny task under video, whose true masks are known."""

import cv2
import gymnasium
import numpy as np

from tfrl.foreground.checks import MaskedEpisode

SIDE, BODY = 32, (220, 150, 70)


class Wandering(gymnasium.Env):
    """The actions move a square. It is paid for nearness to a target, or else to the left edge.

    scene    "video" pans over a picture that is new in each episode, and "fixed" always shows the same one
    target   None, "same" for one colour, or "random" for a new colour in each episode
    """

    observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))

    def __init__(self, scene="video", target=None, is_recolored=False, is_rewarded=True, length=30):
        self.scene, self.target, self.is_recolored = scene, target, is_recolored
        self.is_rewarded, self.length = is_rewarded, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = self.np_random
        painter = random if self.scene == "video" else np.random.default_rng(0)
        coarse = painter.uniform(20, 235, 3) + painter.normal(0, 25, (12, 24, 3))
        self.picture = cv2.resize(np.clip(coarse, 0, 255).astype(np.uint8), (3 * SIDE, SIDE))
        self.time, self.place, self.goal = 0, random.uniform(0, SIDE - 5, 2), random.integers(2, SIDE - 6, 2)
        self.color = random.integers(256, size=3) if self.is_recolored else BODY
        self.target_color = random.integers(256, size=3) if self.target == "random" else (250, 20, 220)
        return self.draw(), {}

    def step(self, action):
        self.place, self.time = np.clip(self.place + 2 * action, 0, SIDE - 5), self.time + 1
        distance = np.linalg.norm(self.place - self.goal) if self.target else self.place[1]
        return self.draw(), self.is_rewarded * (1 - distance / SIDE), False, self.time == self.length, {}

    def draw(self):
        shift = 2 * self.time % (2 * SIDE) if self.scene == "video" else 0
        frame, self.mask = self.picture[:, shift : shift + SIDE].copy(), np.zeros((SIDE, SIDE), bool)
        things = [(self.goal, 4, self.target_color)] * bool(self.target) + [(self.place, 5, self.color)]
        for place, size, color in things:
            self.body = tuple(slice(start, start + size) for start in np.rint(place).astype(int))
            frame[self.body], self.mask[self.body] = color, True
        return frame


def play(episodes=64, seed=0, **kind):
    """Episodes of random actions with their true masks, and the same with masks of the moving square alone."""
    env, random, whole, bodies = Wandering(**kind), np.random.default_rng(seed), [], []
    for number in range(episodes):
        env.reset(seed=1000 * seed + number)
        rows = []
        for action in np.repeat(random.uniform(-1, 1, (10, 2)), 3, axis=0):
            frame, reward = env.step(action)[:2]
            body = np.zeros_like(env.mask)
            body[env.body] = True
            rows.append((frame, reward, env.mask, body))
        frames, rewards, masks, body_masks = map(np.array, zip(*rows, strict=True))
        whole.append(MaskedEpisode(frames, rewards, masks))
        bodies.append(MaskedEpisode(frames, rewards, body_masks))
    return whole, bodies


def overlap(found, true):
    return (found & true).sum() / (found | true).sum()


gymnasium.register("Wandering-v0", Wandering)
