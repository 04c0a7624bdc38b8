apiVersion: v1
kind: Service
metadata:
  name: photos
  annotations:
    metallb.io/loadBalancerIPs: ${PHOTOS_ADDRESS}
spec:
  type: LoadBalancer
