"""Flux's HelmRelease and Kustomization."""
