# Three nodes on one machine. docs/install.md says how to make the two secrets first.
name: heddle

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    HEDDLE_CLUSTER_LISTEN: 0.0.0.0:30304
    HEDDLE_JOIN: n1:30304,n2:30304,n3:30304
    HEDDLE_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
    HEDDLE_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
  secrets: [cluster-secret, admin-password]
  restart: unless-stopped
  stop_grace_period: 30s # a node hands over its partitions first
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# There is no TLS for clients here, so their ports are published on loopback only. The cluster's port is not published.
services:
  n1:
    <<: *node
    command: serve --name n1 --cluster-advertise n1:30304
    ports: ["127.0.0.1:30303:30303", "127.0.0.1:30380:30380"]
    volumes: ["n1:/var/lib/heddle"]
  n2:
    <<: *node
    command: serve --name n2 --cluster-advertise n2:30304
    ports: ["127.0.0.1:30313:30303", "127.0.0.1:30390:30380"]
    volumes: ["n2:/var/lib/heddle"]
  n3:
    <<: *node
    command: serve --name n3 --cluster-advertise n3:30304
    ports: ["127.0.0.1:30323:30303", "127.0.0.1:30400:30380"]
    volumes: ["n3:/var/lib/heddle"]

volumes:
  n1:
  n2:
  n3:

secrets:
  cluster-secret:
    file: secrets/cluster-secret
  admin-password:
    file: secrets/admin-password
