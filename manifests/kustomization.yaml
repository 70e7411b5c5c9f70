apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - priorityclasses.yaml
  - rbac.yaml
  - deployment.yaml
  - disruptionbudget.yaml
  - service.yaml
images:
  # The image to run. A release has its own here, by digest.
  - name: bufferop
    newName: localhost/bufferop
    newTag: 0.2.0
