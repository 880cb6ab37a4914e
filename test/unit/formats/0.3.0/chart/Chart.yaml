apiVersion: v2
name: own
version: 1.0.0
