# Makes /openapi.json: openapi.json, which comes first, with the other files' schemas included.
.[0] * {info: {version: $version}, components: {schemas: (.[1:] | map(.["$defs"]) | add)}}
| (.. | objects | select(has("$ref"))["$ref"]) |= sub(".*#/\\$defs/"; "#/components/schemas/")
