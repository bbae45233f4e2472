# Gives the PriorityClass of kubernetes-rbac.yaml to tenants' pods that name none, so that tenants
# need not change their manifests. See docs/enforcement.md.
#
#   kubectl apply -f examples/kubernetes-default-priority.yaml
#
# In Kubernetes 1.34, kube-apiserver needs these options for it:
#
#   --feature-gates=MutatingAdmissionPolicy=true
#   --runtime-config=admissionregistration.k8s.io/v1beta1=true
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: quartermaster-default-priority
spec:
  # A pod without the class is better than none.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    # If the cluster has a class with globalDefault, plain pods have its name by now. Add it here.
    - name: is-plain
      expression: object.spec.?priorityClassName.orValue('') in ['']
    - name: is-a-tenants
      expression: >-
        authorizer.serviceAccount('quartermaster', 'quartermaster')
        .group('').resource('resourcequotas').namespace(request.namespace).check('update').allowed()
  mutations:
    # Kubernetes has already set the number, and sets it again from the class once it is removed.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/priorityClassName', value: 'quartermaster'},
          JSONPatch{op: 'remove', path: '/spec/priority'},
          JSONPatch{op: 'remove', path: '/spec/preemptionPolicy'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: quartermaster-default-priority
spec:
  policyName: quartermaster-default-priority
