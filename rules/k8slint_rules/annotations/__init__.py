"""Autoscaler keys that do not do what their author meant."""
