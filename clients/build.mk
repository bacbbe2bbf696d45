# The C client library, the costate command and the example loop. Included by the Makefile at the root.

CLIENT_LIBS := $(shell pkg-config --silence-errors --libs libcurl libcjson) -lstdc++
CLIENT_SHARED := $(patsubst %,$(BUILD)/%.o,solver/base/arena solver/base/error solver/base/names \
	server/format/digits server/format/json_write server/format/text clients/c/skim)
CLIENT_OBJECTS := $(sort $(patsubst %.c,$(BUILD)/%.o,$(wildcard clients/c/*.c)) $(CLIENT_SHARED))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard clients/cli/*.c)) $(CLIENT_SHARED) \
	$(patsubst %,$(BUILD)/server/%.o,api/export format/csv_write format/json_read)

all: $(BUILD)/costate $(BUILD)/examples/controller_loop

# One object, in which all that the library borrows from the daemon is local and cannot clash with a user's names.
$(BUILD)/libcostate-client.a: $(CLIENT_OBJECTS)
	@echo "  AR $@"
	@$(LD) -r --force-group-allocation $^ -o $(@:.a=.o)
	@objcopy --wildcard --keep-global-symbol='costate_*' $(@:.a=.o)
	@$(AR) rcs $@ $(@:.a=.o)

$(BUILD)/costate: $(CLI_OBJECTS) $(BUILD)/libcostate-client.a
	@echo "  LD $@"
	@$(LINK) $^ $(CLIENT_LIBS) -lcsv -o $@

$(BUILD)/examples/controller_loop $(BUILD)/bench/call_timer: %: %.o $(BUILD)/libcostate-client.a
	@echo "  LD $@"
	@$(LINK) $^ $(CLIENT_LIBS) -o $@

$(BUILD)/bench/stopwatch.so: bench/stopwatch.c
	@mkdir -p $(@D)
	@$(COMPILE) -shared -fPIC $< -o $@
