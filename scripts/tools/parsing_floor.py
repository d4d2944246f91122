"""The floor, plus the one step that any proxy needs to find a request's tools."""

import json


def request(flow):
    json.loads(flow.request.raw_content)


def responseheaders(flow):
    flow.response.stream = True
