apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: basket
  namespace: shop
spec:
  minAvailable: {{ .Values.budget.minAvailable }}
  selector:
    matchLabels: {app: basket}
