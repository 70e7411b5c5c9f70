# One buffer for every pool, within 500 a month. It only observes until you set observeOnly to false.
apiVersion: buffer.tke.cloud.tencent.com/v1alpha1
kind: BufferConfig
metadata:
  name: whole-cluster
spec:
  bufferPods: {strategy: adaptive}
  pricing:
    perHour: {cpu: 0.04, memory: 0.005}
    monthlyBudget: 500
  observeOnly: true
