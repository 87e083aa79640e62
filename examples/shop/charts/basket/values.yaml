replicas: 4
autoscaling:
  enabled: false
budget:
  minAvailable: 66%
