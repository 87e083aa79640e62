apiVersion: apps/v1
kind: Deployment
metadata:
  name: basket
  namespace: shop
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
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
