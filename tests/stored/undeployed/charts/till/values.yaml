replicas: 2
budget:
  minAvailable: 2
web:
  podAnnotations: {}
