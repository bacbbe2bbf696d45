# The page's files, built into the daemon. Included by the Makefile at the root.

CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
REACT_JS ?= /usr/share/nodejs/react/umd/react.production.min.js /usr/share/nodejs/react-dom/umd/react-dom.production.min.js
WEB_FILES := $(sort $(wildcard $(addprefix server/web/*.,html css js svg))) $(CHART_JS) $(REACT_JS)

# Each file's name and then its text, both ending in a NUL, as files.c expects them.
$(BUILD)/server/web.bundle: $(WEB_FILES) server/web
	@mkdir -p $(@D)
	@set -e; for file in $(WEB_FILES); do printf '%s\0' "$${file##*/}"; cat "$$file"; printf '\0'; done > $@

$(BUILD)/server/web/files.o: $(BUILD)/server/web.bundle
$(BUILD)/server/web/files.o: INCLUDES += -Wa,-I$(BUILD)/server
