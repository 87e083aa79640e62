"""Writes the trees that the benchmarks read."""

import shutil
import subprocess
from pathlib import Path

SERVICE = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  namespace: fleet
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: fleet
      app.kubernetes.io/name: {label}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: fleet
        app.kubernetes.io/managed-by: platform
        app.kubernetes.io/name: {label}
    spec:
      containers:
        - name: app
          image: registry.example.com/{name}:1.0
          ports:
            - containerPort: 8080
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {name}
  namespace: fleet
spec:
  maxUnavailable: {unavailable}
  selector:
    matchLabels:
      app.kubernetes.io/instance: fleet
      app.kubernetes.io/name: {label}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {name}
  namespace: fleet
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {name}
  minReplicas: 3
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
"""


def write_fleet(folder: Path, count: int, label: str | None = None) -> None:
    """A file for each service, all in one namespace. One budget in a hundred blocks eviction."""
    folder.mkdir()
    for index in range(count):
        name = f"service-{index:05}"
        text = SERVICE.format(name=name, label=label or name, unavailable=min(index % 100, 1))
        (folder / f"{name}.yaml").write_text(text)


def write_twins(folder: Path, count: int) -> None:
    write_fleet(folder, count, label="same")


def write_charts(folder: Path, count: int) -> None:
    """Helm's own starter chart, every other one with a volume that pins its nodes."""
    folder.mkdir()
    subprocess.run(["helm", "create", str(folder / "app-0")], check=True, capture_output=True)
    for index in range(1, count):
        chart = shutil.copytree(folder / "app-0", folder / f"app-{index}")
        values = (
            (chart / "values.yaml").read_text().replace("replicaCount: 1", f"replicaCount: {index}")
        )
        if index % 2:
            values = values.replace("\nvolumes: []", "\nvolumes: [{name: tmp, emptyDir: {}}]")
        (chart / "values.yaml").write_text(values)
