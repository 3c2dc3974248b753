"""Hyper-parameter search with Optuna, on the validation split alone."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import optuna

from edge.errors import RadarEdgeError
from trainer.sar.data.atlas import Example
from trainer.sar.settings import SarSettings
from trainer.sar.training import Trained, train

log = logging.getLogger(__name__)

# Each is searched within this factor of its given value. None changes what the validation loss measures.
_FACTORS = {"learning_rate": 5.0, "weight_decay": 10.0, "kl_weight": 30.0}


def search(
    examples: Sequence[Example], classes: tuple[str, ...], settings: SarSettings, trials: int
) -> Trained:
    """The best of `trials` trainings. The first has the given settings."""
    given = {name: getattr(settings, name) for name in _FACTORS if settings.bayesian or name != "kl_weight"}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=4))
    study.enqueue_trial(given)
    best, best_loss = None, math.inf
    for number in range(1, trials + 1):
        trial = study.ask()
        values = {
            name: trial.suggest_float(name, value / _FACTORS[name], value * _FACTORS[name], log=True)
            for name, value in given.items()
        }
        tried = replace(settings, **values)  # type: ignore[arg-type]
        try:
            trained = train(examples, classes, tried)
        except RadarEdgeError as error:
            if best is None:
                raise
            log.warning("Trial %d failed: %s", number, error)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            continue
        study.tell(trial, loss := trained.scores["validation_loss"])
        words = ", ".join(f"{name} {value:.2g}" for name, value in values.items())
        log.info("Trial %d of %d: validation loss %.4f with %s", number, trials, loss, words)
        if best is None or loss < best_loss:
            best, best_loss = trained, loss
    assert best is not None
    return best
