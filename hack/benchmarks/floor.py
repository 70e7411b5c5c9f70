"""The least that any controller could do: send a prepared pod when an event has certain bytes.

Arguments: a kubeconfig, the server's certificate, a pod as JSON, and how many to keep.
"""

import http.client
import json
import ssl
import sys
from pathlib import Path
from uuid import uuid4

kubeconfig, pod = json.loads(Path(sys.argv[1]).read_text()), json.loads(sys.argv[3])
server = kubeconfig["clusters"][0]["cluster"]["server"].removeprefix("https://")
token = kubeconfig["users"][0]["user"]["token"]
headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"
tls = ssl.create_default_context(cafile=sys.argv[2])
watch, writes = (http.client.HTTPSConnection(server, context=tls) for _ in range(2))


def prepared():
    return json.dumps(pod | {"metadata": pod["metadata"] | {"name": uuid4().hex}}).encode()


def create(body):
    writes.request("POST", path, body, headers)
    writes.getresponse().read()


for _ in range(int(sys.argv[4])):
    create(prepared())
watch.request("GET", f"{path}?watch=1&resourceVersion=0", headers=headers)
body = prepared()
for line in watch.getresponse():
    if line.startswith(b'{"type":"MODIFIED') and b'"deletionTimestamp"' in line:
        create(body)
        body = prepared()
