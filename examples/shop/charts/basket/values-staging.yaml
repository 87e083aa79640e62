# Two thirds of three pods is two pods, so one may leave.
replicas: 3
