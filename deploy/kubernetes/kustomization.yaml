apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
images:
  - name: paidup
    newName: registry.example.com/paidup
    newTag: 0.1.0
  - name: application
    newName: registry.example.com/application
    newTag: 1.0.0
