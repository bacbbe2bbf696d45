"""Every field that a client can send is in a seed and in the dictionary of the target that parses it."""
import pytest

import seeds

CONTRACT = seeds.CONTRACT
BODIES = {"requests": {"/v1/jobs": seeds.SWITCHED + seeds.jobs(), "/v1/controllers": seeds.CONTROLLERS,
                       "/v1/batches": seeds.BATCHES,
                       "/v1/controllers/c/step": seeds.STEPS, "/v1/policies/p/control": [seeds.QUESTION]},
          "models": {"/v1/models": seeds.MODELS}, "datasets": {"/v1/datasets": seeds.DATASETS}}
VARIED = ("/v1/jobs", "/v1/controllers", "/v1/models")  # seeds.variations() adds their plain fields


def fields_under(node, seen):
    """Each named object's fields, as (object, field), but for those of a result that a request ignores."""
    if isinstance(node, dict) and "$ref" in node and node["$ref"] not in seen:
        seen.add(node["$ref"])
        schema = CONTRACT.resolve(node)
        if schema.get("additionalProperties") is False:
            yield from ((name_of(schema), field) for field, rules in schema["properties"].items() if rules is not True)
        yield from fields_under(schema, seen)
    elif isinstance(node, (dict, list)):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from fields_under(inner, seen)


def name_of(schema):
    return next((name for name, own in CONTRACT.description["components"]["schemas"].items() if own is schema), None)


def fields_of(target):
    return set(fields_under([seeds.request_schema(path) for path in BODIES[target]], set()))


@pytest.mark.parametrize("target", BODIES)
def test_every_field_is_in_a_seed_and_the_dictionary(target):
    wanted = fields_of(target)
    dictionary = seeds.literals(*seeds.TARGETS[target][1])
    assert {field for _, field in wanted if field.encode() not in dictionary} == set()
    if target == "requests":  # which may hold the other targets' documents
        wanted -= fields_of("models") | fields_of("datasets")
    for path, bodies in BODIES[target].items():
        for body in bodies:
            for schema, _, value in CONTRACT.objects(seeds.request_schema(path), body):
                wanted -= {(name_of(schema), field) for field, rules in schema["properties"].items()
                           if field in value or (path in VARIED and seeds.samples_of(rules))}
    assert wanted == set()


def test_every_option_of_an_upload_has_seeds():
    parameters = map(CONTRACT.resolve, CONTRACT.operation("POST", "/v1/datasets")["parameters"])
    assert {parameter["name"] for parameter in parameters if "enum" in parameter["schema"]} == set(seeds.AMBIGUOUS)
