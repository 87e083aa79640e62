apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: {{ .Values.budget.minAvailable }}
  selector: {matchLabels: {app: web}}
