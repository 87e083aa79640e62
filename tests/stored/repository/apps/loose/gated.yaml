apiVersion: apps/v1
kind: Deployment
metadata:
  name: gated
spec:
  replicas: 2
  selector: {matchLabels: {app: gated}}
  template:
    metadata:
      labels: {app: gated}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
      schedulingGates: [{name: example.com/quota}]
