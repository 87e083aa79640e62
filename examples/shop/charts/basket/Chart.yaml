apiVersion: v2
name: basket
version: 1.4.0
