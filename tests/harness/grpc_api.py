"""The same client over gRPC, built from the proto files by the official Python tools."""

import functools
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc

from harness.api import Answer, Api, dumps
from harness.process import ROOT

STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "OUT_OF_RANGE": 413,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
}


@dataclass
class Rpc:
    name: str
    path: str
    # The HTTP method and path, or None for a stream.
    route: tuple | None
    request: type
    response: type


@functools.cache
def _protos():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "set")
        files = map(str, sorted(ROOT.glob("proto/mitr/v1/*.proto")))
        assert protoc.main(["", f"-I{ROOT}/proto", "--include_source_info", f"-o{out}", *files]) == 0
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file
    pool, rpcs, json_fields = descriptor_pool.DescriptorPool(), {}, set()
    for file in files:
        pool.Add(file)
        comments = {tuple(place.path): place.leading_comments for place in file.source_code_info.location}
        for m, message in enumerate(file.message_type):
            marked = (field for f, field in enumerate(message.field) if comments[4, m, 2, f].startswith(" JSON"))
            json_fields |= {f"{file.package}.{message.name}.{field.name}" for field in marked}
        for s, service in enumerate(file.service):
            for m, method in enumerate(service.method):
                route = re.match(r" (GET|POST) (\S+)\n", comments[6, s, 2, m])
                types = (pool.FindMessageTypeByName(name[1:]) for name in (method.input_type, method.output_type))
                path = f"/{file.package}.{service.name}/{method.name}"
                classes = map(message_factory.GetMessageClass, types)
                rpcs[method.name] = Rpc(method.name, path, route and route.groups(), *classes)
    return rpcs, json_fields


def rpcs():
    return _protos()[0]


def to_message(kind, body):
    def value(name, item):
        if f"{kind.DESCRIPTOR.full_name}.{name}" in _protos()[1]:
            return dumps(item)
        return item

    return json_format.ParseDict({name: value(name, item) for name, item in body.items()}, kind())


def from_message(message):
    """The message as the HTTP API would give it."""

    def value(field, item):
        if field.full_name in _protos()[1]:
            return json.loads(item)
        return from_message(item) if field.message_type else item

    body = {}
    for field in message.DESCRIPTOR.fields:
        item = getattr(message, field.name)
        sparse = field.full_name in _protos()[1] or message.DESCRIPTOR.name == "Repair"
        if (field.has_presence and not message.HasField(field.name)) or (sparse and not item):
            continue
        if field.message_type and field.message_type.GetOptions().map_entry:
            body[field.name] = dict(item)
        else:
            body[field.name] = [value(field, one) for one in item] if field.is_repeated else value(field, item)
    return body


class GrpcApi(Api):
    """Sends each HTTP request as the RPC that has its route."""

    @functools.cached_property
    def channel(self):
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        return grpc.insecure_channel(urlsplit(self.url).netloc, options)

    @property
    def metadata(self):
        return [] if self.token is None else [("authorization", f"Bearer {self.token}")]

    def request(self, method, path, body=None):
        url = urlsplit(path)
        for rpc in rpcs().values():
            pattern = rpc.route and rpc.route[0] == method and re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", rpc.route[1])
            if pattern and (named := re.fullmatch(pattern, url.path)):
                return self._call(rpc, {**(body or {}), **dict(parse_qsl(url.query)), **named.groupdict()})
        raise LookupError(path)

    def decide_stream(self, calls):
        rpc = rpcs()["DecideStream"]
        stream = self.channel.stream_stream(rpc.path, rpc.request.SerializeToString, rpc.response.FromString)
        requests = (to_message(rpc.request, call) for call in calls)
        return [from_message(event) for event in stream(requests, metadata=self.metadata, timeout=self.timeout)]

    def _call(self, rpc, body):
        call = self.channel.unary_unary(rpc.path, rpc.request.SerializeToString, rpc.response.FromString)
        try:
            response = call(to_message(rpc.request, body), metadata=self.metadata, timeout=self.timeout)
        except grpc.RpcError as error:
            code = dict(error.trailing_metadata()).get("mitr-code")
            if code is None:
                raise ConnectionError(f"{self.url}: {error}") from error
            return Answer(STATUSES[error.code().name], {"error": {"code": code, "message": error.details()}})
        return Answer(200, from_message(response))
