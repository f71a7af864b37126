"""The default rule in plain Python, written from docs/rule.md, to check the kernels against."""

import math
import statistics

import numpy as np

RATES = np.float32([0.05, 0.2, 0.8, 1.5])
KEEP = np.float32([1 - 1e-6, 1 - 1e-5, 1 - 1e-4, 1 - 1e-2])


def sigmoid(z):
    return 1 / (1 + math.exp(-z)) if z > -700 else 0.0


def clip(value, low, high):
    return min(max(value, low), high)


class Scale:
    """Keeps the values themselves, where the kernel keeps sums."""

    def __init__(self):
        self.old, self.young = [], []  # pairs of a value and its jump from the one before
        self.previous, self.middle, self.spread, self.wait = None, 0.0, 0.0, 0

    def take(self, value):
        inside = abs(value - self.middle) <= 5 * self.spread
        if self.old and self.spread:
            kept = clip(value, self.middle - 5 * self.spread, self.middle + 5 * self.spread)
        else:
            kept = value
        self.young.append((kept, 0 if self.previous is None else kept - self.previous))
        self.previous = kept
        if inside and self.wait:
            self.wait -= 1
        else:
            self.refresh()
        return clip((value - self.middle) / self.spread, -5, 5) if self.spread else 0.0

    def refresh(self):
        values = [value for value, _ in self.old + self.young]
        jumps = [jump**2 for _, jump in self.old + self.young if jump] or [0]
        self.middle = statistics.fmean(values)
        self.spread = max(float(np.std(values)), math.sqrt(statistics.fmean(jumps)) / 3)
        self.wait = min(len(values) // 16, 64)
        young, old = (sum(jump != 0 for _, jump in generation) for generation in (self.young, self.old))
        if young >= max(2 * old, 8):
            self.old, self.young = self.young, []


class DefaultRule:
    def __init__(self):
        self.weights, self.gradients, self.scales = {}, {}, {}
        self.shares, self.correction, self.errors, self.learned = np.full(4, 0.25), 0.0, 0.0, 0

    def learn(self, record):
        """Returns the log-odds from just before."""
        y, x = record["label"], {"": 1.0}
        for name, value in record.items():
            if isinstance(value, str):
                x[f"{name}={value}"] = 1.0
            elif name != "label" and value is not None:
                x[name] = self.scales.setdefault(name, Scale()).take(value)
        z = sum(self.weights.setdefault(name, np.zeros(4)) * value for name, value in x.items())
        errors = y - np.array([sigmoid(each) for each in z])
        for name, value in x.items():
            g = errors * value
            total = self.gradients[name] = KEEP * self.gradients.get(name, np.float32(0)) + np.float32(g) ** 2
            self.weights[name] = self.weights[name] + RATES / np.sqrt(total + np.float32(0.25)) * g
        return self.blend(z, y)

    def blend(self, z, y):
        self.learned += 1
        mean = self.shares @ z
        log_odds = mean + self.correction
        p, pace = sigmoid(log_odds), 0.5 / math.sqrt(1 + self.learned / 100) + 0.002
        gain = pace * ((y - p) * (z - mean) - 0.05 * p * (1 - p) * (z - mean) ** 2) - 2e-4 * np.arange(4) * (y - p) ** 2
        gain = np.clip(gain, -1, 1)
        shares = self.shares * (1 + gain + gain**2 / 2)
        self.shares = (1 - 1e-6) * shares / shares.sum() + 1e-6 / 4
        self.errors = 0.9999 * self.errors + (y - p) ** 2
        self.correction += 0.05 * (y - p) / math.sqrt(self.errors + 0.25)
        return log_odds
