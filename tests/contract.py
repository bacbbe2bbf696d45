"""Holds the daemon's traffic to the schemas."""
import json
import re
import subprocess

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match

LARGEST_CHECKED = 100_000  # bytes; validation is slow
ANY_NUMBER = [{"type": "number"}, {"type": ["number", "null"]}]


def closed(node):
    """The published results may gain fields. Here they may not, so that a new one needs its schema."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    return ({"additionalProperties": False} if "properties" in node else {}) | {k: closed(v) for k, v in node.items()}


def without_nulls(value):
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return {k: without_nulls(v) for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def items(validator, schema, array, parent):
    """The keyword `items`, with a short cut for lists of plain numbers, which are most of the traffic."""
    if schema in ANY_NUMBER and isinstance(array, list) and set(map(type, array)) <= {int, float}:
        return ()
    return Draft202012Validator.VALIDATORS["items"](validator, schema, array, parent)


class Contract:
    def __init__(self, folder):
        files = sorted(folder.glob("*.json"), key=lambda file: file.name != "openapi.json")
        self.description = json.loads(subprocess.check_output(
            ["jq", "--slurp", "--arg", "version", "", "--from-file", folder / "bundle.jq", *files]))
        self.validator = validators.extend(Draft202012Validator, {"items": items})(closed(self.description))

    def resolve(self, node):
        while isinstance(node, dict) and "$ref" in node:
            _, section, kind, name = node["$ref"].split("/")
            node = self.description[section][kind][name]
        return node

    def fault(self, schema, value):
        return best_match(self.validator.evolve(schema=closed(schema)).iter_errors(value))

    def check(self, schema, value):
        fault = self.fault(schema, value)
        assert fault is None, f"{fault.json_path}: {fault.message[:500]}"

    def operation(self, method, path):
        for pattern, operations in self.description["paths"].items():
            if re.fullmatch(pattern.replace("{id}", "[^/]+"), path.partition("?")[0]):
                return operations.get(method.lower())
        return None

    def check_exchange(self, method, path, body, reply):
        """The reply is a described one, and so is the request if the daemon took it."""
        operation = self.operation(method, path)
        if method == "HEAD" or len(reply.body) > LARGEST_CHECKED:
            return
        if reply.status >= 400:
            return self.check({"$ref": "#/components/schemas/Problem"}, reply.json)
        content = operation["responses"][str(reply.status)].get("content", {})
        kind = reply.headers.get_content_type()
        assert kind in content or "*/*" in content or not (content or reply.body), kind
        if kind == "application/json":
            self.check(content[kind]["schema"], reply.json)
        if isinstance(body, dict) and "requestBody" in operation and len(json.dumps(body)) < LARGEST_CHECKED:
            self.check(operation["requestBody"]["content"]["application/json"]["schema"], without_nulls(body))

    def objects(self, schema, value, path=()):
        """Each object within a valid value that has named fields: its schema, and the keys that lead to it."""
        schema = self.resolve(schema)
        if not isinstance(schema, dict) or not isinstance(value, (dict, list)):
            return
        if branches := schema.get("anyOf", schema.get("oneOf")):
            yield from self.objects(next(b for b in branches if not self.fault(b, value)), value, path)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.objects(schema.get("items"), item, (*path, index))
        else:
            if "properties" in schema:
                yield schema, path, value
            for key, item in value.items():
                inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
                yield from self.objects(inner, item, (*path, key))
