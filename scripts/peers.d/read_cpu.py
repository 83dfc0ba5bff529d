"""The CPU that the Azure SDK for Python spends merely reading the 11 resources of the cluster `demo`."""

import os
import statistics
import time

from azure.core.rest import HttpRequest
from azure.mgmt.network import NetworkManagementClient
from sdk import ENDPOINT, SUBSCRIPTION, AnyToken

PASSES_PER_BURST = 20

client = NetworkManagementClient(AnyToken(), SUBSCRIPTION, base_url=ENDPOINT, connection_verify=os.environ["CA"])
group = HttpRequest("GET", f"{ENDPOINT}/subscriptions/{SUBSCRIPTION}/resourceGroups/demo?api-version=2021-04-01")
kinds = [
    client.virtual_networks,
    client.network_security_groups,
    client.route_tables,
    client.public_ip_addresses,
    client.nat_gateways,
    client.load_balancers,
]
reads = [(kind, ("demo", resource.name)) for kind in kinds for resource in kind.list("demo")]
reads += [(client.subnets, ("demo", "demo-vnet", subnet.name)) for subnet in client.subnets.list("demo", "demo-vnet")]
if len(reads) != 10:
    raise SystemExit(f"expected 10 resources in the group, and found {len(reads)}")

bursts = []
for _ in range(5):
    # Lets ARM's read quota refill.
    time.sleep(10)
    start = time.process_time()
    for _ in range(PASSES_PER_BURST):
        client.send_request(group).json()["id"]
        for kind, names in reads:
            kind.get(*names)
    bursts.append(round((time.process_time() - start) / PASSES_PER_BURST * 1000, 2))
print(f"Python SDK, reading: {statistics.median(bursts)}ms of CPU (median of {sorted(bursts)})")
