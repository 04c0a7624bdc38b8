apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  PHOTOS_ADDRESS: 192.168.40.201
