# The rights and the PriorityClass that Quartermaster needs in a cluster. See docs/enforcement.md.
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
---
# Ordinary pods may fill the cluster, because the scheduler preempts them for pods of this class.
# Whatever must never make way, such as the cluster's own services, needs a class at least as high.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: quartermaster
value: 1000
description: Pods that run in capacity booked with Quartermaster.
---
# Kubernetes lets anyone use any class. This keeps it to the namespaces with the role binding above.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quartermaster-priority
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: uses-the-class
      expression: object.spec.?priorityClassName.orValue('') == 'quartermaster'
  validations:
    - expression: >-
        authorizer.serviceAccount('quartermaster', 'quartermaster')
        .group('').resource('resourcequotas').namespace(request.namespace).check('update').allowed()
      reason: Forbidden
      message: Only the namespaces of Quartermaster's tenants may use this PriorityClass.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quartermaster-priority
spec:
  policyName: quartermaster-priority
  validationActions: [Deny]
