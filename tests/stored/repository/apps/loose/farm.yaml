apiVersion: farm.example.com/v1
kind: RenderFarm
metadata:
  name: farm
spec:
  size: 2
  selector: {matchLabels: {app: farm}}
  worker:
    metadata:
      labels: {app: farm}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
