apiVersion: garboard/v1
kind: Site
name: lab
hosts:
  - { name: cp1, ip: 192.0.2.11, roles: [control-plane, etcd] }
  - { name: w1, ip: 192.0.2.12, roles: [worker] }
