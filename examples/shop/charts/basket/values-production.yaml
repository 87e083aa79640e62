# At night this runs two pods, and two thirds of two pods is two pods.
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 20
