# The daemon. Included by the Makefile at the root.

CATALOG := $(sort $(wildcard server/catalog/*.json))
SCHEMAS := schemas/openapi.json $(filter-out %/openapi.json,$(sort $(wildcard schemas/*.json)))
SERVER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard server/*.c server/*/*.c)) $(COMMON_OBJECTS)

$(BUILD)/costated: $(SERVER_OBJECTS) $(BUILD)/libcostate.a $(BUILD)/libcostate-client.a
	@echo "  LD $@"
	@$(LINK) $^ $(SERVER_LIBS) $(SOLVER_LIBS) -o $@

# What embed.h has the assembler include.
$(BUILD)/server/%.o: INCLUDES += -Wa,-I$(BUILD)/server
$(BUILD)/server/catalog/catalog.o: $(BUILD)/server/catalog.json
$(BUILD)/server/http/daemon_routes.o: $(BUILD)/server/openapi.json

$(BUILD)/server/catalog.json: $(CATALOG) server/catalog
	@mkdir -p $(@D)
	@awk 'FNR == 1 { print (NR == 1 ? "[" : ",") } { print } END { print "]" }' $(CATALOG) > $@

$(BUILD)/server/openapi.json: schemas/bundle.jq $(SCHEMAS) solver/base/version.h
	@mkdir -p $(@D)
	@jq --slurp --arg version $(VERSION) --from-file $< $(SCHEMAS) > $@
