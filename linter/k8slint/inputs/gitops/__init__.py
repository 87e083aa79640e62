"""Flux and Argo CD objects, followed to the charts and folders that they deploy."""
