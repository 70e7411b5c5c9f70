apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
enableServer: false
resolvConf: ""
# Nothing answers there. Without it, each pod gets a warning.
clusterDNS: [10.96.0.10]
makeIPTablesUtilChains: false
# Few enough that a test can use up the slots.
maxPods: 8
# Emulation is slow.
runtimeRequestTimeout: 10m
# The defaults of 2 and 5 minutes would only make the tests longer.
imageMinimumGCAge: 1s
evictionPressureTransitionPeriod: 20s
