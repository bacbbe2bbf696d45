# The C client library, the costate command and the example loop. Included by the Makefile at the root.

CLIENT_LIBS := $(shell pkg-config --silence-errors --libs libcurl libcjson) -lstdc++ -lm
BASE_OBJECTS := $(patsubst %,$(BUILD)/solver/base/%.o,arena error names)
# JSON and CSV, which the daemon links too.
COMMON_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(wildcard clients/common/*.c clients/common/*.cpp)))
CLIENT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard clients/c/*.c)) $(BASE_OBJECTS) \
	$(patsubst %,$(BUILD)/clients/common/%.o,digits json_scan json_write text)
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard clients/cli/*.c)) $(BASE_OBJECTS) $(COMMON_OBJECTS)

all: $(BUILD)/costate $(BUILD)/examples/controller_loop

$(BUILD)/clients/common/digits.o: clients/common/digits.cpp clients/common/digits.h
	@mkdir -p $(@D)
	@echo "  CXX $<"
	@$(CXX) -std=c++17 -Wall -Wextra -Iclients $(SANITIZERS) $(CPPFLAGS) $(CXXFLAGS) -c $< -o $@

# One object, in which every name but costate_* is local and cannot clash with a user's.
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
