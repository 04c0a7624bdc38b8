mirrors:
  docker.io:
    endpoint:
      - http://192.168.20.3:5000
