apiVersion: garboard/v1
kind: Site
name: prod
versions: { kubernetes: 1.34.3 }
openstack:
  image: debian
  flavor: small
  keyName: ops
  externalNetwork: public
  configDrive: true
  apiBalancer: { floatingIp: true }
  etcdBalancer: {}
  pools:
    cp: { count: 1, roles: [control-plane, etcd], affinity: anti-affinity, etcdVolume: { size: 10, type: fast } }
    w: { count: 1, roles: [worker], floatingIps: true, zones: [a], imagesVolume: { size: 50 }, extraSecurityGroups: [web] }
