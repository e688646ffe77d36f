# Name your image here and your cluster in settings.env. docs/operations.md has the steps,
# among them the Secret, which is never kept in the repository.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml

images:
  # The placeholder resolves nowhere. A bare name would be pulled from a public registry.
  - name: itemstream
    newName: registry.invalid/itemstream
    newTag: 0.1.0

labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: itemstream

# The generated name holds a hash, so a change of settings rolls the pods.
configMapGenerator:
  - name: itemstream
    envs: [settings.env]
