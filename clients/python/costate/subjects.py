"""What a request is about: its model, which may go by its name, and its system, which the model may supply."""
import json
import re

from .errors import Error
from .stores import Models
from .transport import Transport, path_of
from .wire import Json, encode

MODEL_ID = re.compile("model_[0-9a-f]{16}")


def document_of(transport: Transport, request: Json, field: str) -> Json:
    """A plain copy of what the request's "system" or "model" holds or names. It is empty if there is none."""
    given = json.loads(encode({field: request.get(field)}))[field]
    return dict(transport.call("GET", path_of(field + "s", given)) if isinstance(given, str) else given or {})


def with_subject(transport: Transport, request: Json) -> Json:
    """A model's name stands for the newest that has it. The default system is the one that it was trained for."""
    model = request.get("model")
    if isinstance(model, str) and not MODEL_ID.fullmatch(model) and not model.endswith(".json"):
        request = request | {"model": next((one["id"] for one in Models(transport) if one.get("name") == model), model)}
    if request.get("system") is not None:
        return request
    system = document_of(transport, request, "model").get("system")
    if system is None:
        raise Error("give a system" + ("" if model is None else ", since the model names none"), pointer="/system")
    return request | {"system": system}
