# The rights that Quartermaster needs in a Kubernetes cluster. See docs/enforcement.md.
#
#   kubectl apply -f examples/kubernetes-rbac.yaml
#
# Then, for each tenant's namespace:
#
#   kubectl create rolebinding quartermaster --namespace NAMESPACE \
#       --clusterrole quartermaster-enforce --serviceaccount quartermaster:quartermaster
apiVersion: v1
kind: Namespace
metadata:
  name: quartermaster
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quartermaster
  namespace: quartermaster
---
# In the whole cluster it only reads quotas, to find all of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quartermaster-read
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quartermaster-read
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quartermaster-read
subjects:
  - kind: ServiceAccount
    name: quartermaster
    namespace: quartermaster
---
# Bound in tenants' namespaces only, so that no booking can reach any other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quartermaster-enforce
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [create, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
