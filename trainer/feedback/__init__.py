"""Retraining on a classifier's own errors, weighted by SHAP. Nothing here knows about radar."""

from trainer.feedback.attribution import shap_maps
from trainer.feedback.rounds import Examples, Plan, Round, retrain_in_rounds
from trainer.feedback.weighting import Weighting, error_weights

__all__ = ["Examples", "Plan", "Round", "Weighting", "error_weights", "retrain_in_rounds", "shap_maps"]
