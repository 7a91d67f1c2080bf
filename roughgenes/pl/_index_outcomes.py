from ._outcomes import kaplan_meier, predicted

__all__ = ["kaplan_meier", "predicted"]
