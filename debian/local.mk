# What makes an installation a service: the unit, its settings, and completion for every command.
# The package takes whatever `make install` installs.

systemdunitdir = $(prefix)/lib/systemd/system
completiondir = $(datadir)/bash-completion/completions
service_settings = $(DESTDIR)$(sysconfdir)/oprofile/daemonrc
commands = $(notdir $(bin_PROGRAMS))

systemdunit_DATA = oprofiled.service opexport.service
CLEANFILES += oprofiled.service opexport.service completion.bash

# For any unit: `NAME.service: FOLDER/NAME.service.in Makefile` with this as its recipe.
make_unit = $(AM_V_GEN)sed -e 's|@bindir[@]|$(bindir)|g' -e 's|@sysconfdir[@]|$(sysconfdir)|g' $< >$@

oprofiled.service: daemon/service/oprofiled.service.in Makefile
	$(make_unit)

opexport.service: opreport/opexport/opexport.service.in Makefile
	$(make_unit)

noinst_DATA = completion.bash
completion.bash: opcontrol/completion.bash Makefile
	$(AM_V_GEN){ cat $<; echo; echo 'complete -o default -F _oplens $(commands)'; } >$@

install-data-local: install-service
install-service: completion.bash
	$(MKDIR_P) "$(DESTDIR)$(sysconfdir)/oprofile" "$(DESTDIR)$(completiondir)"
	test -e "$(service_settings)" || \
		$(INSTALL_DATA) $(srcdir)/daemon/service/daemonrc "$(service_settings)"
	cd "$(DESTDIR)$(completiondir)" && for command in $(commands); do \
		rm -f $$command; test $$command = opcontrol || ln -s opcontrol $$command || exit; done
	$(INSTALL_DATA) completion.bash "$(DESTDIR)$(completiondir)/opcontrol"

# Settings that were changed are left.
uninstall-local: uninstall-service
uninstall-service:
	if cmp -s $(srcdir)/daemon/service/daemonrc "$(service_settings)"; then \
		rm -f "$(service_settings)"; fi
	for command in $(commands); do rm -f "$(DESTDIR)$(completiondir)/$$command"; done

.PHONY: install-service uninstall-service

EXTRA_DIST += \
	daemon/service/daemonrc \
	daemon/service/oprofiled.service.in \
	debian/changelog \
	debian/control \
	debian/copyright \
	debian/oplens.lintian-overrides \
	debian/rules \
	debian/source/format \
	opcontrol/completion.bash \
	opreport/opexport/opexport.service.in
