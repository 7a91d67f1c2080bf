"""Resampling: splits, what is fitted inside each, and what the predictions add up to."""
