"""Why a workload pod waits for a node, and a change that would have helped."""
