"""The benchmark's floor: a mitmproxy script that streams every reply and does nothing else."""


def responseheaders(flow):
    flow.response.stream = True
