# The page's files, built into the daemon. Included by the Makefile at the root.

CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
WEB_FILES := $(sort $(wildcard $(addprefix server/web/*.,html css js svg)))

# Each file's name and then its text, both ending in a NUL, as files.c expects them.
$(BUILD)/server/web.bundle: $(WEB_FILES) $(CHART_JS) server/web
	@mkdir -p $(@D)
	@set -e; add() { printf '%s\0' "$$1"; cat "$$2"; printf '\0'; }; \
	{ for file in $(WEB_FILES); do add "$${file##*/}" "$$file"; done; add chart.min.js $(CHART_JS); } > $@

$(BUILD)/server/web/files.o: $(BUILD)/server/web.bundle
$(BUILD)/server/web/files.o: INCLUDES += -Wa,-I$(BUILD)/server
