apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  a: "1"
---
apiVersion: v1
kind: Pod
metadata:
  name: last
  annotations:
    helm.sh/hook: pre-delete
spec:
  containers:
    - name: a
      image: a
