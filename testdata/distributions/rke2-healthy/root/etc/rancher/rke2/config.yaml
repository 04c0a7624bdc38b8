server: https://10.30.0.11:9345
node-name: rk-w1
node-label:
  - site=north
