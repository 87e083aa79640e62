"""HPA, VPA and KEDA."""
