releases:
  - {name: till, namespace: tills, chart: ./charts/till}
