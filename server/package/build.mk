# Installing, and the Debian package. Included by the Makefile at the root.

PREFIX ?= /usr/local
CHART_JS_TERMS ?= /usr/share/doc/libjs-chart.js/copyright
REACT_TERMS ?= /usr/share/doc/node-react/copyright
DESTINATION = $(DESTDIR)$(PREFIX)
PUBLIC_HEADERS = $(patsubst solver/%,%,$(filter %.h,$(shell $(CC) -Isolver -MM solver/costate.h)))
fill_in = sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@VERSION@|$(VERSION)|g' $(1) | install -D -m 644 /dev/stdin

.PHONY: install deb

$(BUILD)/costated.1: $(BUILD)/costated server/package/costated.h2m
	@help2man --no-info --include server/package/costated.h2m --output $@ $<

install: all $(BUILD)/libcostate-client.a $(BUILD)/costated.1
	@install -D -t "$(DESTINATION)/bin" $(BUILD)/costated $(BUILD)/costate
	@install -D -m 644 -t "$(DESTINATION)/lib" $(BUILD)/libcostate.a $(BUILD)/libcostate-client.a
	@install -D -m 644 -t "$(DESTINATION)/include" clients/c/costate_client.h
	@for header in $(PUBLIC_HEADERS); do \
		install -D -m 644 solver/$$header "$(DESTINATION)/include/costate/$$header" || exit; done
	@$(call fill_in,solver/costate.pc.in) "$(DESTINATION)/lib/pkgconfig/costate.pc"
	@$(call fill_in,clients/c/costate-client.pc.in) "$(DESTINATION)/lib/pkgconfig/costate-client.pc"
	@$(call fill_in,server/package/costated.service.in) "$(DESTINATION)/lib/systemd/system/costated.service"
	@install -D -m 644 server/package/costate.sysusers "$(DESTINATION)/lib/sysusers.d/costate.conf"
	@install -D -m 644 -t "$(DESTINATION)/share/man/man1" $(BUILD)/costated.1 clients/cli/costate.1
	@install -D -m 644 -t "$(DESTINATION)/share/costate/schemas" $(SCHEMAS)
	@install -d "$(DESTINATION)/share/doc/costate"
	@cp -R --no-preserve=mode README.md CHANGELOG.md docs examples "$(DESTINATION)/share/doc/costate"
	@install -m 644 $(CHART_JS_TERMS) "$(DESTINATION)/share/doc/costate/chart.js.copyright"
	@install -m 644 $(REACT_TERMS) "$(DESTINATION)/share/doc/costate/react.copyright"
	@echo "Installed in $(DESTINATION)"

deb:
	@.ci/install $(BUILD_DEBS) dpkg-dev
	@rm -rf $(BUILD)/package
	@$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/package/debian/costate
	@server/package/deb.sh $(BUILD)/package $(VERSION) $(BUILD)
