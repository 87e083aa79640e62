apiVersion: apps/v1
kind: Deployment
metadata:
  name: a
  namespace: twins
spec:
  replicas: 2
  selector: {matchLabels: {app: twin}}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: b
  namespace: twins
spec:
  replicas: 2
  selector: {matchLabels: {app: twin}}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: c
  namespace: twins
spec:
  replicas: 2
  selector: {matchLabels: {app: twin}}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 100m, memory: 64Mi}}}]
