apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: apps}
spec:
  generators:
    - list: {elements: [{name: tools}]}
  template:
    metadata: {name: "{{name}}"}
    spec:
      source: {repoURL: "https://git.example.com/team/deploy.git", path: "apps/{{name}}"}
      destination: {name: in-cluster, namespace: tools}
