apiVersion: v1
kind: Pod
metadata:
  name: shell
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
