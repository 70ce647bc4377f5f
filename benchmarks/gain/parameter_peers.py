"""Optuna's TPE and GP samplers, and CMA-ES, on the parameters. An arm may change all of them at once."""

import cmaes
import numpy as np
import optuna

from gain.world import ARMS, RUN_DAYS, WHITELIST

optuna.logging.set_verbosity(optuna.logging.ERROR)
LOW, HIGH, STEP = (np.array([getattr(p, key) for p in WHITELIST.values()]) for key in ("min", "max", "step"))


def _unit(setting):
    return ((np.array([setting[name] for name in WHITELIST]) - LOW) / (HIGH - LOW)).clip(0, 1)


def _setting(point):
    return dict(zip(WHITELIST, (LOW + point * (HIGH - LOW)).tolist(), strict=True))


class Optuna:
    """`reach` is a trust region around the best arm, in units of max_step."""

    def __init__(self, sampler, known, reach):
        self.study, self.reach = optuna.create_study(sampler=sampler, direction="maximize"), reach
        self.space = dict.fromkeys(WHITELIST, optuna.distributions.FloatDistribution(0, 1))
        self.tell([None] * len(known), *zip(*known, strict=True))

    def ask(self, best):
        trial, radius = self.study.ask(self.space), self.reach * STEP / (HIGH - LOW)
        return trial, np.array([trial.params[name] for name in WHITELIST]).clip(best - radius, best + radius)

    def tell(self, trials, points, lifts):
        for trial, point, lift in zip(trials, points, lifts, strict=True):
            if trial:  # what was tested is the point inside the trust region
                self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
            values = dict(zip(WHITELIST, point.tolist(), strict=True))
            self.study.add_trial(optuna.trial.create_trial(params=values, distributions=self.space, value=lift))


class CmaEs:
    """`reach` is the first sigma, in units of max_step. It starts from the best arm of the history."""

    def __init__(self, seed, known, reach):
        mean, bounds = max(known, key=lambda pair: pair[1])[0], np.tile([0.0, 1.0], (len(LOW), 1))
        sigma = reach * float(np.mean(STEP / (HIGH - LOW)))
        self.strategy = cmaes.CMA(mean, sigma, bounds, seed=seed, population_size=ARMS)

    def ask(self, best):
        return None, self.strategy.ask()

    def tell(self, trials, points, lifts):
        self.strategy.tell([(point, -lift) for point, lift in zip(points, lifts, strict=True)])


def run(name, feedback, reach, use_history=True):
    world = feedback.world
    known = [(_unit(setting), lift) for setting, lift in [(world.start, 0.0), *feedback.history() * use_history]]
    if name == "cma-es":
        peer = CmaEs(world.seed, known, reach)
    else:
        sampler = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}[name]
        peer = Optuna(sampler(seed=world.seed), known, reach)
    running = {}
    for day in range(RUN_DAYS + 1):
        if done := running.pop(day, None):
            peer.tell(*done)
            known += zip(*done[1:], strict=True)
        best = max(known, key=lambda pair: pair[1])[0]
        world.adopt(_setting(best) if best is not known[0][0] else world.start, day)
        # An arm whose result would come too late cannot help, so it is not run and its loss is not counted.
        if day + feedback.delay <= RUN_DAYS:
            trials, points = zip(*(peer.ask(best) for _ in range(ARMS)), strict=True)
            running[day + feedback.delay] = trials, points, feedback.test(list(map(_setting, points)), day)
