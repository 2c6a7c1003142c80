# SPDX-License-Identifier: MIT OR GPL-2.0-only
# The libraries and man pages that programs outside the tree use, and their installation.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/npf
OBJCOPY ?= objcopy

SONAME := libnpf.so.0
SHARED := libnpf.so.$(VERSION)
HEADERS := $(wildcard include/npf/*.h include/npf/*.hpp)
DOCS := $(wildcard docs/*.md)
LIBRARIES := $(BUILD)/lib/$(SHARED) $(BUILD)/lib/libnpf.a

.PHONY: man install uninstall

all: $(LIBRARIES)

# It stays loaded after dlclose(), because liburcu's thread may yet call into it. A sanitizer's
# symbols may be left for the program to define.
$(BUILD)/lib/$(SHARED): $(LIB_OBJECTS) libnpf/libnpf.map
	@mkdir -p $(@D)
	$(CC) -shared $(NPF_CFLAGS) $(LDFLAGS) -Wl,-soname,$(SONAME),-z,nodelete \
		$(if $(SANITIZE),,-z defs) -Wl,--version-script=libnpf/libnpf.map \
		-o $@ $(LIB_OBJECTS) $(NPF_LIBS)
	ln -sf $(SHARED) $(@D)/$(SONAME)
	ln -sf $(SONAME) $(@D)/libnpf.so

# Hidden names still clash in a static link. So this archive holds one object, in which they are
# local. $(BUILD)/libnpf.a keeps them, for the tests.
$(BUILD)/lib/libnpf.a: $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -Wl,--force-group-allocation -o $(@:.a=.o) $^ \
		$(if $(filter -flto%,$(CFLAGS)),-flinker-output=nolto-rel)
	$(OBJCOPY) --localize-hidden $(@:.a=.o)
	$(RM) $@
	$(AR) rcs $@ $(@:.a=.o)

man: $(BUILD)/man/.ready

$(BUILD)/man/.ready: $(wildcard man/*) $(HEADERS) $(DOCS) Makefile
	@$(RM) -r $(@D)
	python3 -B man/generate.py $(VERSION) $(@D)
	@touch $@

# Under the prefix, a folder is given relative to it, so that pkg-config can relocate the tree.
pc_folder = $$(printf %s '$1' | sed 's|^$(PREFIX)/|$${prefix}/|')

install: all man
	install -D -t '$(DESTDIR)$(BINDIR)' $(BUILD)/npfc
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/npf' $(HEADERS)
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIBRARIES)
	ln -sf $(SHARED) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libnpf.so'
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(NPF_LIBS) -pthread|' \
		-e "s|@LIBDIR@|$(call pc_folder,$(LIBDIR))|" \
		-e "s|@INCLUDEDIR@|$(call pc_folder,$(INCLUDEDIR))|" libnpf/libnpf.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/libnpf.pc'
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' $(BUILD)/man/man1/*
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man3' $(BUILD)/man/man3/*
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' $(DOCS)

remove_from = $(RM) $(foreach name,$2,'$(DESTDIR)$1/$(name)')

uninstall: man
	$(call remove_from,$(BINDIR),npfc)
	$(call remove_from,$(INCLUDEDIR)/npf,$(notdir $(HEADERS)))
	$(call remove_from,$(LIBDIR),$(notdir $(LIBRARIES)) $(SONAME) libnpf.so pkgconfig/libnpf.pc)
	$(call remove_from,$(DOCDIR),$(notdir $(DOCS)))
	for page in $$(cd $(BUILD)/man && echo man?/*); do $(RM) '$(DESTDIR)$(MANDIR)'/$$page; done
	for folder in '$(DESTDIR)$(INCLUDEDIR)/npf' '$(DESTDIR)$(DOCDIR)'; do \
		test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder"; done
