apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: tools}
spec:
  source: {repoURL: "https://git.example.com/deploy.git", path: tools}
  destination: {namespace: tools}
