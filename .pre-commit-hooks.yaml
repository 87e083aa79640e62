# Both run on every commit, since pre-commit passes no deleted file and any file may be part of a
# chart. One process must see all changed files, or each would report the same target.
- id: k8slint
  name: k8slint
  description: Find what confuses Kubernetes autoscalers in the targets that a commit touches.
  entry: k8slint check --changed --with-deletions
  language: python
  always_run: true
  require_serial: true
- id: k8slint-fix
  name: k8slint --fix
  description: The same, after applying the safe fixes.
  entry: k8slint check --changed --with-deletions --fix
  language: python
  always_run: true
  require_serial: true
