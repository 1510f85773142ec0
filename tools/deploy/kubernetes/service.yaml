# Only the active node is ready, so it alone gets traffic.
apiVersion: v1
kind: Service
metadata:
  name: muster
spec:
  selector:
    app.kubernetes.io/name: muster
  # One UDP port a shard, as `muster check` lists them. Clients are told these numbers.
  ports:
    - { name: https, port: 7440, protocol: TCP }
    - { name: quic-0, port: 7440, protocol: UDP }
    - { name: quic-1, port: 7441, protocol: UDP }
