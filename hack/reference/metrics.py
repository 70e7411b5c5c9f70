"""Every metric, with the help text that the operator serves."""

from collections.abc import Iterator

from prometheus_client.metrics import MetricWrapperBase

from bufferop.telemetry.metrics import READ_AT_EACH_SCRAPE, Metrics, Sample
from hack.reference.text import code, codes, prose, table

_PREFIX = "buffer_operator_"


def blocks() -> Iterator[str]:
    # A metric shows its labels only in its samples, so each is given one.
    metrics = Metrics()
    metrics.read = lambda: [
        Sample(name, 0, labels) for name, (_, labels) in READ_AT_EACH_SCRAPE.items()
    ]
    for each in vars(metrics).values():
        if isinstance(each, MetricWrapperBase) and each._labelnames:
            each.labels(*each._labelnames)
    rows = []
    for family in metrics.registry.collect():
        if family.name.startswith(_PREFIX):
            name = family.name.removeprefix(_PREFIX) + "_total" * (family.type == "counter")
            labels = [each for each in family.samples[0].labels if each != "le"]
            meaning = prose(family.documentation) + f" Labels: {codes(labels)}." * bool(labels)
            rows.append((code(name), family.type, meaning))
    yield table(("Metric", "Type", "Meaning"), sorted(rows))
