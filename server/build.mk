# The daemon. Included by the Makefile at the root.

CATALOG := $(sort $(wildcard server/catalog/*.json))
SERVER_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard server/*.c server/*/*.c)) \
	$(BUILD)/server/format/digits.o

$(BUILD)/costated: $(SERVER_OBJECTS) $(BUILD)/libcostate.a
	@echo "  LD $@"
	@$(LINK) $^ $(SERVER_LIBS) $(SOLVER_LIBS) -o $@

$(BUILD)/server/format/digits.o: server/format/digits.cpp server/format/digits.h
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) -std=c++17 -Wall -Wextra -Iserver $(SANITIZERS) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# The built-in systems as one JSON array, which catalog.c has the assembler include.
$(BUILD)/server/catalog.json: $(CATALOG) server/catalog
	@mkdir -p $(@D)
	@awk 'FNR == 1 { print (NR == 1 ? "[" : ",") } { print } END { print "]" }' $(CATALOG) > $@

$(BUILD)/server/catalog/catalog.o: $(BUILD)/server/catalog.json
$(BUILD)/server/catalog/catalog.o: INCLUDES += -Wa,-I$(BUILD)/server
