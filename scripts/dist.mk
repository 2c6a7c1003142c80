# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The packages, which go to $(DIST), and the shell completions.

DIST ?= $(BUILD)/dist
DATADIR ?= $(PREFIX)/share
BASH_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/npfc
ZSH_COMPLETION = $(DESTDIR)$(DATADIR)/zsh/site-functions/_npfc
FISH_COMPLETION = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d/npfc.fish

.PHONY: wheel deb install-completions uninstall-completions

# setup.py names the build folder by its full path, under which make does not know the objects'
# headers. So they are brought up to date here.
wheel:
	@$(INSTALL_PACKAGES) build python
	@$(MAKE) $(PARALLEL) --silent $(VENV)/.ready $(BUILD)/npfc python
	packaging/wheel.sh $(abspath $(BUILD) $(VENV) $(DIST))

deb:
	@$(INSTALL_PACKAGES) build deb
	packaging/deb.sh $(VERSION) $(abspath $(DIST))

install: install-completions
uninstall: uninstall-completions

install-completions:
	install -D -m 644 packaging/completions/npfc.bash '$(BASH_COMPLETION)'
	install -D -m 644 packaging/completions/npfc.zsh '$(ZSH_COMPLETION)'
	install -D -m 644 packaging/completions/npfc.fish '$(FISH_COMPLETION)'

uninstall-completions:
	$(RM) '$(BASH_COMPLETION)' '$(ZSH_COMPLETION)' '$(FISH_COMPLETION)'
