apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
configMapGenerator:
  - name: muster
    files:
      - muster.toml
images:
  # Set `newName` to where you pushed the image.
  - name: muster
    newName: muster
    newTag: 0.1.0
