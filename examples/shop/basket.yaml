# Two thirds of two pods is two pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: basket
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: basket}
  template:
    metadata:
      labels: {app: basket}
    spec:
      containers:
        - name: basket
          image: registry.example.com/basket:1.4
          resources:
            requests: {cpu: 250m, memory: 256Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: basket
  namespace: shop
spec:
  minAvailable: 66%
  selector:
    matchLabels: {app: basket}
