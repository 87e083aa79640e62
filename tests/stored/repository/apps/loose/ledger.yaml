apiVersion: v1
kind: Pod
metadata:
  name: ledger-0
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
