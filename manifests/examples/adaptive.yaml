# Start 95% of new pods at once, with a buffer that finds its own shape and size, of at most 100 pods.
apiVersion: buffer.tke.cloud.tencent.com/v1alpha1
kind: BufferConfig
metadata:
  name: adaptive
spec:
  bufferPods:
    strategy: adaptive
    adaptive: {instantStartPercent: 95}
    max: 100
