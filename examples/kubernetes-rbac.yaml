# The rights, PriorityClass and policies that Quartermaster needs in a cluster. See docs/enforcement.md.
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
# In the whole cluster it only reads: quotas to find its own, Nodes for their health and GPU types,
# and the objects below so that `quartermaster apply` can check them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quartermaster-read
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [quartermaster]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [quartermaster-priority, quartermaster-gpu-type]
    verbs: [get]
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
---
# A quota cannot tell GPU types apart. Where a pool has a gpu_type, this makes a tenant's pods name
# a type that it has booked. Each such pool's quota has an annotation that reads
# "requests.RESOURCE@LABEL=TYPE COUNT requests.RESOURCE@LABEL!=BOOKED,TYPES COUNT".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quartermaster-gpu-type
spec:
  paramKind:
    apiVersion: v1
    kind: ResourceQuota
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: the-pool-has-a-type
      expression: params.metadata.?annotations[?'quartermaster/gpu-type'].hasValue()
  variables:
    - name: words
      expression: >-
        params.metadata.annotations['quartermaster/gpu-type']
        .replace('@', ' ').replace('=', ' ').split(' ')
    - name: resource
      expression: variables.words[0].substring(size('requests.'))
    - name: counts
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
        .map(c, quantity(c.?resources.?limits[?variables.resource].orValue('0')).asInteger())
        .filter(count, count > 0)
    - name: named
      expression: object.spec.?nodeSelector[?variables.words[1]].orValue('')
    - name: allowed
      expression: >-
        int(variables.words[variables.named == variables.words[2] ? 3 : 7])
    - name: is_another_pools
      expression: >-
        variables.named != variables.words[2] && variables.named in variables.words[6].split(',')
  validations:
    - expression: size(variables.counts) == 0 || variables.named != ''
      reason: Forbidden
      messageExpression: >-
        'Name the type of GPU that you booked: set ' + variables.words[1] + ' in nodeSelector.'
    - expression: >-
        variables.named == '' || variables.is_another_pools
        || variables.counts.all(count, count <= variables.allowed)
      reason: Forbidden
      messageExpression: >-
        'This namespace has not booked that many GPUs of the type ' + variables.named + '.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quartermaster-gpu-type
spec:
  policyName: quartermaster-gpu-type
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels:
        app.kubernetes.io/managed-by: quartermaster
    parameterNotFoundAction: Allow
